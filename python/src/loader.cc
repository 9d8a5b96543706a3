#include "recordmill/loader.h"

#include <arrow/array/array_base.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>

#include <set>

#include "bindings.h"
#include "to_numpy.h"

namespace recordmill::python {
namespace {

/// An Epoch that keeps its latest step until the next is asked for. An exception between here and
/// the user's code, such as Ctrl-C or a warning that is raised, then loses no batch.
class Pass {
 public:
  explicit Pass(Loader& loader) : epoch_(loader.Begin()) { All().insert(this); }
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  ~Pass() { All().erase(this); }

  /// Guarded by the GIL.
  static std::set<Pass*>& All() {
    static auto* const all = new std::set<Pass*>;
    return *all;
  }

  /// `number` counts from 0, and is that of the last call or the one after it.
  std::optional<std::pair<Step, Batch>> Fetch(uint64_t number) {
    if (!MoveTo(number)) return std::nullopt;
    Step step = *latest_;
    Batch batch{std::move(step.batch)};
    return std::pair(std::move(step), std::move(batch));
  }

  /// Fetch() and Batch.columns() in one, for the loop that most programs run. It gives None in
  /// place of the step, which Deliver() takes to mean the latest.
  nb::object FetchColumns(nb::handle maker, uint64_t number) {
    if (!MoveTo(number)) return nb::none();
    return nb::make_tuple(nb::none(), ColumnsOf(*latest_->batch, maker));
  }

  void Deliver(const Step* step) { epoch_.Deliver(step != nullptr ? *step : latest_.value()); }

  Epoch& epoch() { return epoch_; }

 private:
  /// Returns false past the end.
  bool MoveTo(uint64_t number) {
    if (number == fetched_) {
      latest_.reset();
      latest_ = WithoutGil([&] { return epoch_.Fetch(); });
      ++fetched_;
    }
    return latest_.has_value();
  }

  Epoch epoch_;
  std::optional<Step> latest_;
  uint64_t fetched_ = 0;
};

}  // namespace

void StopAllPasses() {
  for (Pass* pass : Pass::All()) pass->epoch().Stop();
}

void BindLoader(nb::module_& module) {
  nb::class_<ImageRecipe>(module, "ImageRecipe")
      .def(
          "__init__",
          [](ImageRecipe* self, std::pair<int, int> size, int crop, std::pair<double, double> scale,
             std::pair<double, double> ratio, double fraction, double flip,
             std::vector<double> mean, std::vector<double> deviation, int layout, nb::handle dtype,
             bool boxes, bool exif_transpose) {
            ImageRecipe recipe{.size = size,
                               .crop = static_cast<ImageRecipe::Crop>(crop),
                               .scale = scale,
                               .ratio = ratio,
                               .fraction = fraction,
                               .flip = flip,
                               .mean = std::move(mean),
                               .std = std::move(deviation),
                               .layout = static_cast<ImageRecipe::Layout>(layout),
                               .dtype = dtype.is_none() ? nullptr : TypeIn(dtype),
                               .boxes = boxes,
                               .exif_transpose = exif_transpose};
            CheckImageRecipe(recipe);
            new (self) ImageRecipe(std::move(recipe));
          },
          "size"_a, "crop"_a, "scale"_a, "ratio"_a, "fraction"_a, "flip"_a, "mean"_a, "std"_a,
          "layout"_a, "dtype"_a.none(), "boxes"_a, "exif_transpose"_a);

  nb::class_<LoaderOptions>(module, "LoaderOptions")
      .def(
          "__init__",
          [](LoaderOptions* self, int64_t batch_size, bool shuffle, uint64_t seed, int64_t rank,
             int64_t world_size, int last, std::optional<int64_t> lanes,
             std::optional<uint64_t> window, std::optional<int> threads,
             std::optional<uint64_t> memory, std::optional<int64_t> max_tokens, std::string length,
             int order, std::map<std::string, ImageRecipe> images,
             const std::map<std::string, nb::object>& fill) {
            std::map<std::string, std::shared_ptr<arrow::Scalar>> numbers;
            for (const auto& [name, array] : fill) {
              numbers[name] = ArrayIn(array)->GetScalar(0).ValueOr(nullptr);
            }
            new (self) LoaderOptions{batch_size,
                                     shuffle,
                                     seed,
                                     rank,
                                     world_size,
                                     static_cast<Last>(last),
                                     lanes,
                                     window,
                                     threads,
                                     memory,
                                     max_tokens,
                                     std::move(length),
                                     order,
                                     std::move(images),
                                     std::move(numbers)};
          },
          "batch_size"_a, "shuffle"_a, "seed"_a, "rank"_a, "world_size"_a, "last"_a,
          "lanes"_a.none(), "window"_a.none(), "threads"_a.none(), "memory"_a.none(),
          "max_tokens"_a.none(), "length"_a, "order"_a, "images"_a, "fill"_a);

  nb::class_<Mixture>(module, "Mixture")
      .def("size", &Mixture::size)
      .def("schema", [](const Mixture& self) { return Schema{self.schema()}; });
  module.def(
      "mix",
      [](const std::vector<Dataset>& parts, const std::vector<double>& weights,
         std::optional<int64_t> total, bool apart) {
        const MixedColumns columns = apart ? MixedColumns::kApart : MixedColumns::kMerged;
        return Blocking([&] { return Mixture(parts, weights, total, columns); });
      },
      "parts"_a, "weights"_a, "total"_a.none(), "apart"_a);

  nb::class_<Step>(module, "Step")
      .def_ro("epoch", &Step::epoch)
      .def_ro("bytes", &Step::bytes)
      .def_ro("position", &Step::position);

  nb::class_<LoaderStats>(module, "LoaderStats")
      .def_ro("batches", &LoaderStats::batches)
      .def_ro("rows", &LoaderStats::rows)
      .def_ro("bytes", &LoaderStats::bytes)
      .def_ro("read_seconds", &LoaderStats::read_seconds)
      .def_ro("decode_seconds", &LoaderStats::decode_seconds);

  nb::class_<Pass>(module, "Pass")
      .def(nb::init<Loader&>())
      .def("fetch", &Pass::Fetch)
      .def("fetch_columns", &Pass::FetchColumns)
      .def("deliver", &Pass::Deliver, "step"_a.none())
      .def("stop", [](Pass& self) { WithoutGil([&] { self.epoch().Stop(); }); });

  nb::class_<Loader>(module, "Loader")
      .def("schema", [](const Loader& self) { return Schema{self.schema()}; })
      .def("size", [](const Loader& self) { return Blocking([&] { return self.size(); }); })
      .def("steps_in", [](const Loader& self,
                          int64_t epoch) { return Blocking([&] { return self.StepsIn(epoch); }); })
      .def("steps_left",
           [](const Loader& self) { return Blocking([&] { return self.StepsLeft(); }); })
      .def("on_rank",
           [](const Loader& self, int64_t rank, int64_t world_size) {
             return Blocking([&] { return self.OnRank(rank, world_size); });
           })
      .def("stats", &Loader::stats)
      .def("epoch", &Loader::epoch)
      .def("threads", &Loader::threads)
      .def("set_epoch", &Loader::SetEpoch)
      .def("save_state", &Loader::SaveState)
      .def("load_state",
           [](Loader& self, const std::string& state) { Blocking([&] { self.LoadState(state); }); })
      .def("remix",
           [](Loader& self, const std::string& state) { Blocking([&] { self.Remix(state); }); })
      .def("skipped", [](const Loader& self) { return DamageOut(self.skipped()); });
  module.def("loader", [](const Dataset& data, const LoaderOptions& options) {
    return Blocking([&] { return Loader(data, options); });
  });
  module.def("loader", [](const Mixture& data, const LoaderOptions& options) {
    return Blocking([&] { return Loader(data, options); });
  });
}

}  // namespace recordmill::python
