#include "recordmill/loader.h"

#include <arrow/type.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/status.h"
#include "dataset/concatenation.h"
#include "loader/lengths.h"
#include "loader/pipeline.h"
#include "loader/settings.h"
#include "loader/state.h"
#include "source/gather.h"

namespace recordmill {

class Loader::Impl {
 public:
  /// No weights: one part, unmixed.
  Impl(std::vector<SourcePtr> parts, std::vector<uint64_t> weights, int64_t total,
       const LoaderOptions& options)
      : options(options), parts(std::move(parts)) {
    CheckLoaderOptions(options);
    for (SourcePtr& part : this->parts) {
      if (options.shuffle) part = part->InStorageOrder();
      population.tables.push_back(&part->chunks());
    }
    source = weights.empty() ? this->parts[0] : Concatenate(this->parts);
    data = {total, source->Fingerprint()};
    if (!weights.empty()) data.fingerprint = HashCombine(data.fingerprint, weights.size());
    for (const uint64_t weight : weights) data.fingerprint = HashCombine(data.fingerprint, weight);
    population.weights = std::move(weights);
    population.total = total;
    schema = source->schema();
    if (options.last == Last::kPad) {
      if (schema->GetFieldIndex("_valid") >= 0)
        WrongCall("last=\"pad\" adds the column '_valid', which the data has already");
      schema = Unwrap(
          schema->AddField(schema->num_fields(), arrow::field("_valid", arrow::boolean(), false)));
    }
    if (options.max_tokens) lengths_ = MeasureLengths(*source, options.length, *options.max_tokens);
    window_ = ChooseWindow(population, options);
    first_lanes_ = lanes();
    at = StartOf(0);
    if (!population.weights.empty()) WeighMixture();
  }

  Bookmark StartOf(int64_t epoch) const {
    Bookmark start{epoch, 0, window_, {{0, first_lanes_}}};
    if (first_lanes_ != lanes()) start.cuts.push_back({0, lanes()});
    return start;
  }

  /// Goes on from a bookmark of any world size.
  void Adopt(Bookmark saved) {
    if (saved.pool_lengths) MakeSchedule(saved, 1)->Next();  // Throws if they have changed.
    const int64_t position = std::max(saved.position, saved.pool_end);
    if (carries_over_ && !saved.cuts.empty() && (saved.epoch > 0 || position > 0)) {
      first_lanes_ = saved.cuts[0].lanes;
      window_ = saved.window;
      counted_epoch_ = -1;
    }
    const bool fits =
        !saved.cuts.empty() && (options.lanes || saved.cuts.back().lanes % options.world_size == 0);
    if (position == 0 && (!fits || carries_over_)) {
      saved = StartOf(saved.epoch);
    } else if (!fits) {
      if (saved.cuts.back().position == position) saved.cuts.pop_back();
      saved.cuts.push_back({position, options.world_size});
    }
    MoveTo(std::move(saved), true);
  }

  /// A pass that is under way no longer moves the loader after this.
  void MoveTo(Bookmark place, bool resume) {
    at = std::move(place);
    resuming = resume;
    ++moves;
  }

  Bookmark ToSave() const { return carries_over_ && at.cuts.empty() ? StartOf(at.epoch) : at; }

  Sequence MakeSequence(const Bookmark& from) const {
    if (!population.weights.empty() && population.total > INT64_MAX / (from.epoch + 1)) {
      WrongCall("total={} is too large to count up to epoch {}", population.total, from.epoch);
    }
    return {population, {options.shuffle, options.seed, from.epoch, from.window, from.cuts}};
  }

  std::unique_ptr<Schedule> MakeSchedule(const Bookmark& from, int64_t round_rows) const {
    if (!options.max_tokens) return MakeRowSchedule(options, population.total, from, round_rows);
    auto sequence = std::make_shared<Sequence>(MakeSequence(from));
    return MakeTokenSchedule(
        options, population.total, from, [this, sequence](std::span<const int64_t> positions) {
          const ChunkTable& chunks = source->chunks();
          std::vector<uint32_t> lengths;
          for (const Pick& pick : sequence->PicksAt(positions))
            lengths.push_back(lengths_[chunks.first_row(pick.chunk) + pick.row]);
          return lengths;
        });
  }

  int64_t CountSteps() {
    if (!options.max_tokens) return CountRowSteps(options, population.total);
    if (counted_epoch_ == at.epoch) return counted_steps_;
    const auto schedule = MakeSchedule(StartOf(at.epoch), 1);
    int64_t steps = 0;
    for (std::optional<Round> round; (round = schedule->Next()); CheckInterrupt())
      steps += std::ssize(round->steps);
    counted_epoch_ = at.epoch;
    return counted_steps_ = steps;
  }

  const LoaderOptions options;
  std::vector<SourcePtr> parts;
  SourcePtr source;
  std::shared_ptr<arrow::Schema> schema;
  Population population;
  DataIdentity data;

  Bookmark at;
  bool resuming = false;  // Whether the next pass starts from `at`, not from its epoch's start.
  uint64_t moves = 0;

 private:
  int64_t lanes() const { return options.lanes.value_or(options.world_size); }

  void WeighMixture() {
    const Sequence sequence = MakeSequence(at);
    for (size_t table = 0; table < parts.size(); ++table) {
      const int64_t draws = sequence.Draws(table);
      carries_over_ |= draws != 0 && draws != population.tables[table]->num_rows();
      if (draws > 0 || population.weights[table] == 0 || population.total == 0) continue;
      Warn(fmt::format("data set {} is never drawn from: its share of total={} rounds to 0", table,
                       population.total));
    }
  }

  // Where an epoch of a mixture is not one pass over each table, what is left of the tables depends
  // on the lanes and the window. Those then stay as they first were, and are cut anew each epoch.
  bool carries_over_ = false;
  int64_t first_lanes_ = 0;
  uint64_t window_ = 0;
  std::vector<uint32_t> lengths_;
  int64_t counted_epoch_ = -1;
  int64_t counted_steps_ = 0;
  PoolLease lease_;
};

struct Epoch::Impl {
  explicit Impl(std::shared_ptr<Loader::Impl> loader) : loader(std::move(loader)) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { Stop(); }

  void Stop() {
    // After a fork the threads are not there to be joined, and their locks may be held.
    if (pipeline && process != getpid()) std::ignore = pipeline.release();
    pipeline.reset();
  }

  void Start() {
    moves = loader->moves;
    from = loader->resuming ? loader->at : loader->StartOf(loader->at.epoch);
    const Resources resources =
        ChooseResources(*loader->source, loader->population, loader->options, *from);
    auto planner = std::make_unique<Planner>(
        *loader->source, loader->MakeSequence(*from),
        loader->MakeSchedule(*from, resources.budget.task_rows), resources.budget);
    pipeline = std::make_unique<Pipeline>(
        Pipeline::Setup{loader->source, loader->schema, from->epoch, resources.threads,
                        resources.fetchers, resources.depth},
        std::move(planner));
    process = getpid();
  }

  std::shared_ptr<Loader::Impl> loader;
  std::optional<Bookmark> from;
  std::unique_ptr<Pipeline> pipeline;
  pid_t process = 0;
  uint64_t moves = 0;  // The loader's, at the start.
};

Loader::Loader(const Dataset& data, const LoaderOptions& options)
    : impl_(std::make_shared<Impl>(std::vector{data.source()}, std::vector<uint64_t>(), data.size(),
                                   options)) {}

Loader::Loader(const Mixture& data, const LoaderOptions& options)
    : impl_(std::make_shared<Impl>(data.parts_, data.weights_, data.total_, options)) {}

std::shared_ptr<arrow::Schema> Loader::schema() const { return impl_->schema; }
int64_t Loader::size() const { return impl_->CountSteps(); }
int64_t Loader::epoch() const { return impl_->at.epoch; }

void Loader::SetEpoch(int64_t epoch) {
  if (epoch < 0 || epoch > INT32_MAX)
    WrongCall("the epoch must be from 0 to 2^31 - 1, not {}", epoch);
  if (epoch != impl_->at.epoch) impl_->MoveTo(impl_->StartOf(epoch), false);
}

Epoch Loader::Begin() { return Epoch(std::make_unique<Epoch::Impl>(impl_)); }

std::string Loader::SaveState() const {
  return WriteState(impl_->data, impl_->options, impl_->ToSave());
}

void Loader::LoadState(const std::string& state) {
  try {
    impl_->Adopt(ReadState(state, impl_->data, impl_->options));
  } catch (const Error& error) {
    if (!error.detail().starts_with(kOtherData) || skipped().empty()) throw;
    WrongCall("{}; damage that was found at open, and may be newer than the state, is left out",
              error.detail());
  }
}

std::vector<Damage> Loader::skipped() const { return SkippedIn(*impl_->source); }

Epoch::Epoch(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Epoch::Epoch(Epoch&&) noexcept = default;
Epoch& Epoch::operator=(Epoch&&) noexcept = default;
Epoch::~Epoch() = default;

std::optional<Step> Epoch::Fetch() {
  if (!impl_->from) impl_->Start();
  if (!impl_->pipeline) return std::nullopt;
  if (impl_->process != getpid())
    WrongCall("a pass over a loader cannot go on in a forked process; start a new one");
  std::optional<Step> step = impl_->pipeline->Next();
  // Only an epoch with no steps runs out before a step has led to the next.
  if (!step) Deliver({.after = std::make_shared<Bookmark>(impl_->from->epoch + 1)});
  if (!step || step->after->epoch != step->epoch) impl_->Stop();
  return step;
}

void Epoch::Stop() {
  if (!impl_->from) impl_->from.emplace();
  impl_->Stop();
}

void Epoch::Deliver(const Step& step) {
  if (impl_->moves != impl_->loader->moves) return;
  impl_->loader->at = *step.after;
  impl_->loader->resuming = false;
}

std::shared_ptr<arrow::RecordBatch> Epoch::Next() {
  std::optional<Step> step = Fetch();
  if (!step) return nullptr;
  Deliver(*step);
  return std::move(step->batch);
}

}  // namespace recordmill
