#include "recordmill/stream.h"

#include <arrow/record_batch.h>

#include <cstring>

#include "bindings.h"

namespace recordmill::python {
namespace {

/// A Stream that keeps its latest batch until the next is asked for. An exception between here and
/// the user's code, such as Ctrl-C or a warning that is raised, then loses no batch.
class HoldingStream {
 public:
  /// `functions` are the Python objects that the stream calls.
  explicit HoldingStream(Stream stream, nb::object functions = {})
      : functions_(std::move(functions)), stream_(std::move(stream)) {}

  /// `position` is the number of rows that the user has got.
  std::optional<Batch> Fetch(int64_t position, bool wait) {
    if (position == stream_.position()) {
      latest_.reset();
      latest_ = WithoutGil([&] { return wait ? stream_.Next() : stream_.Poll(); });
    }
    return BatchOrNone(latest_);
  }

  Stream& stream() { return stream_; }

 private:
  nb::object functions_;
  Stream stream_;
  std::shared_ptr<arrow::RecordBatch> latest_;
};

/// `read(size)` gives up to so many bytes: none at the end, and None if there is nothing yet.
Stream::ReadFunction AdaptRead(nb::handle read) {
  return [read](std::span<uint8_t> out) -> std::optional<size_t> {
    const nb::gil_scoped_acquire gil;
    const nb::object result = CallThatMayBlock(read, nb::make_tuple(out.size()));
    if (result.is_none()) return std::nullopt;
    if (!nb::isinstance<nb::bytes>(result)) throw nb::type_error("read() must give bytes");
    const auto got = nb::borrow<nb::bytes>(result);
    if (got.size() > out.size())
      throw nb::value_error("read() gave more bytes than it was asked for");
    std::memcpy(out.data(), got.data(), got.size());
    return got.size();
  };
}

std::function<void()> AdaptRewind(nb::handle rewind) {
  if (rewind.is_none()) return nullptr;
  return [rewind] {
    const nb::gil_scoped_acquire gil;
    CallThatMayBlock(rewind, nb::make_tuple());
  };
}

}  // namespace

void BindStream(nb::module_& module) {
  nb::class_<StreamOptions>(module, "StreamOptions")
      .def(
          "__init__",
          [](StreamOptions* self, const OpenOptions& open, int64_t batch_size, bool follow,
             std::optional<double> idle_timeout) {
            new (self) StreamOptions{open, batch_size, follow};
            if (idle_timeout) self->idle_timeout.emplace(*idle_timeout);
          },
          "open"_a, "batch_size"_a, "follow"_a, "idle_timeout"_a.none());

  nb::class_<HoldingStream>(module, "Stream")
      .def("fetch", &HoldingStream::Fetch, "position"_a, "wait"_a)
      .def("header",
           [](HoldingStream& self) -> nb::object {
             const auto header = Blocking([&] { return self.stream().Header(); });
             if (!header) return nb::none();
             return nb::make_tuple(Schema{header->schema}, DescriptionOut(header->description));
           })
      .def("reset", [](HoldingStream& self) { WithoutGil([&] { self.stream().Reset(); }); })
      .def("skipped", [](HoldingStream& self) { return DamageOut(self.stream().skipped()); });

  module.def("stream", [](const std::vector<nb::bytes>& sources, const StreamOptions& options) {
    const std::vector<std::string> paths = PathsIn(sources);
    return HoldingStream(Blocking([&] { return Stream(paths, options); }));
  });
  module.def(
      "stream_from",
      [](const nb::bytes& name, nb::handle read, nb::handle rewind, const StreamOptions& options) {
        return HoldingStream(Stream(PathIn(name), AdaptRead(read), AdaptRewind(rewind), options),
                             nb::make_tuple(read, rewind));
      },
      "name"_a, "read"_a, "rewind"_a.none(), "options"_a);
}

}  // namespace recordmill::python
