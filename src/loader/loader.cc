#include "recordmill/loader.h"

#include <arrow/type.h>
#include <unistd.h>

#include "base/activity.h"
#include "base/buffer.h"
#include "base/threads.h"
#include "loader/pipeline.h"
#include "loader/resources.h"
#include "loader/sampler_factory.h"
#include "loader/state.h"
#include "source/gather.h"

namespace recordmill {
namespace {

/// The running totals behind LoaderStats.
struct Totals {
  std::atomic<int64_t> batches = 0;
  std::atomic<int64_t> rows = 0;
  std::atomic<int64_t> bytes = 0;
  ActivityTimes consumer;
  ActivityTimes threads;
};

void CheckEpoch(int64_t epoch) {
  if (epoch < 0 || epoch > INT32_MAX) {
    WrongCall("the epoch must be from 0 to 2^31 - 1, not {}", epoch);
  }
}

}  // namespace

class Loader::Impl {
 public:
  /// Where the loader stands. It is copied out and in whole, so that any thread sees one moment.
  struct Status {
    std::shared_ptr<const Sampler> sampler;  ///< For the epoch of `at`.
    std::shared_ptr<const Sampler> later;    ///< For any other epoch.
    Bookmark at;
    /// Whether the next Epoch starts from `at`, not from its epoch's start.
    bool resuming = false;
    /// Counts the calls that have moved the loader. An Epoch from before such a call is stale.
    uint64_t moves = 0;
    std::optional<int64_t> steps{};  ///< Of the epoch of `at`, once they have been counted.
    /// Left by that count. They are valid only for an Epoch that begins at the epoch's start.
    std::shared_ptr<const PoolPlans> plans{};

    Bookmark NextStart() const { return resuming ? at : sampler->StartOf(at.epoch); }
  };

  /// `weights` is empty for a single data set that is not mixed.
  Impl(const std::vector<SourcePtr>& parts, std::vector<uint64_t> weights, int64_t total,
       MixedColumns columns, const LoaderOptions& options)
      : samplers(WithImageFiles(parts, columns, options.images), std::move(weights), total, columns,
                 options),
        stage(std::make_shared<BatchStage>(source()->schema(), parts, columns, options)),
        status_(StartOfFirstEpoch()) {}

  Impl(const Impl& other, int64_t rank, int64_t world_size)
      : samplers(other.samplers, rank, world_size),
        stage(other.stage),
        totals(other.totals),
        status_(StartOfFirstEpoch()) {}

  const SourcePtr& source() const { return samplers.fresh()->data().source; }

  Status status() const {
    const MutexLock lock(mutex_);
    return status_;
  }

  void MoveTo(Status status) {
    const MutexLock lock(mutex_);
    status.moves = status_.moves + 1;
    // The old sampler is freed outside the lock, since that can take long.
    std::swap(status_, status);
  }

  /// Does nothing if the loader has been moved since the Epoch that passes `moves` began.
  void Advance(uint64_t moves, const Bookmark& to) {
    std::shared_ptr<const Sampler> ended;  // Freed after the lock.
    const MutexLock lock(mutex_);
    if (moves != status_.moves) return;
    if (to.epoch != status_.at.epoch) {
      status_.steps.reset();
      status_.plans.reset();
      ended = std::exchange(status_.sampler, status_.later);
    }
    status_.at = to;
    status_.resuming = false;
  }

  int64_t CountSteps() {
    const Status now = status();
    if (now.steps) return *now.steps;
    const auto plans = std::make_shared<PoolPlans>();
    const int64_t steps = now.sampler->CountSteps(now.sampler->StartOf(now.at.epoch), plans.get());
    const MutexLock lock(mutex_);
    if (status_.moves == now.moves && status_.at.epoch == now.at.epoch) {
      status_.steps = steps;
      status_.plans = plans;
    }
    return steps;
  }

  void ResumeAt(SamplerFactory::Resumption next) {
    MoveTo({std::move(next.sampler), std::move(next.later), std::move(next.at), true});
  }

  const SamplerFactory samplers;
  const std::shared_ptr<const BatchStage> stage;
  std::shared_ptr<Totals> totals = std::make_shared<Totals>();
  std::atomic<bool> warned = false;  ///< Each Epoch chooses resources, but only one warns of them.

 private:
  Status StartOfFirstEpoch() const {
    return {samplers.fresh(), samplers.fresh(), samplers.fresh()->StartOf(0)};
  }

  mutable BriefMutex mutex_;
  Status status_ GUARDED_BY(mutex_);
  PoolLease lease_;
};

struct Epoch::Impl {
  explicit Impl(std::shared_ptr<Loader::Impl> loader) : loader(std::move(loader)) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { Stop(); }

  void Stop() {
    ended = true;
    // After a fork the threads are not there to be joined, and their locks may be held.
    if (pipeline && process != getpid()) std::ignore = pipeline.release();
    pipeline.reset();
  }

  /// If it throws, nothing has changed, and the next call tries again.
  void Start() {
    const Loader::Impl::Status status = loader->status();
    sampler = status.sampler;
    const LoaderData& data = sampler->data();
    const Bookmark from = status.NextStart();
    const Resources resources =
        ChooseResources(data, sampler->options(), from, *loader->stage->schema());
    if (!resources.warning.empty() && !loader->warned.exchange(true)) Warn(resources.warning);
    auto planner =
        std::make_unique<Planner>(*data.source, sampler->MakeSequence(from),
                                  sampler->MakeSchedule(from, resources.budget.task_rows,
                                                        status.resuming ? nullptr : status.plans),
                                  resources.budget);
    pipeline = std::make_unique<Pipeline>(
        Pipeline::Setup{data.source, loader->stage, sampler->options().seed, from.epoch,
                        resources.threads, resources.fetchers, resources.batches,
                        &loader->totals->threads},
        std::move(planner));
    process = getpid();
    moves = status.moves;
    epoch = from.epoch;
  }

  std::shared_ptr<Loader::Impl> loader;
  bool ended = false;
  // These are set by Start().
  std::shared_ptr<const Sampler> sampler;  // Outlives the pipeline.
  std::unique_ptr<Pipeline> pipeline;
  pid_t process = 0;
  uint64_t moves = 0;
  int64_t epoch = 0;
};

Loader::Loader(const Dataset& data, const LoaderOptions& options)
    : impl_(std::make_shared<Impl>(std::vector{data.source()}, std::vector<uint64_t>(), data.size(),
                                   MixedColumns::kMerged, options)) {}

Loader::Loader(const Mixture& data, const LoaderOptions& options)
    : impl_(std::make_shared<Impl>(data.parts_, data.weights_, data.total_, data.columns_,
                                   options)) {}

Loader::Loader(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

Loader Loader::OnRank(int64_t rank, int64_t world_size) const {
  return Loader(std::make_shared<Impl>(*impl_, rank, world_size));
}

std::shared_ptr<arrow::Schema> Loader::schema() const { return impl_->stage->schema(); }

int64_t Loader::size() const { return impl_->CountSteps(); }
int64_t Loader::epoch() const { return impl_->status().at.epoch; }

int Loader::threads() const { return ChooseThreads(impl_->samplers.fresh()->options()); }

int64_t Loader::StepsIn(int64_t epoch) const {
  CheckEpoch(epoch);
  const Impl::Status now = impl_->status();
  return epoch == now.at.epoch ? size() : now.later->CountSteps(now.later->StartOf(epoch));
}

int64_t Loader::StepsLeft() const {
  const Impl::Status now = impl_->status();
  return now.resuming ? now.sampler->CountSteps(now.at) : size();
}

void Loader::SetEpoch(int64_t epoch) {
  CheckEpoch(epoch);
  const Impl::Status now = impl_->status();
  if (epoch != now.at.epoch) impl_->MoveTo({now.later, now.later, now.later->StartOf(epoch)});
}

Epoch Loader::Begin() { return Epoch(std::make_unique<Epoch::Impl>(impl_)); }

std::string Loader::SaveState() const {
  const Impl::Status now = impl_->status();
  return WriteState(now.sampler->data(), now.sampler->options(), now.sampler->ToSave(now.at));
}

void Loader::LoadState(const std::string& state) { impl_->ResumeAt(impl_->samplers.Resume(state)); }

void Loader::Remix(const std::string& state) { impl_->ResumeAt(impl_->samplers.Remix(state)); }

std::vector<Damage> Loader::skipped() const { return SkippedIn(*impl_->source()); }

LoaderStats Loader::stats() const {
  const Totals& totals = *impl_->totals;
  return {.batches = totals.batches,
          .rows = totals.rows,
          .bytes = totals.bytes,
          .wait_seconds = totals.consumer.Seconds(Activity::kIdle),
          .read_seconds = totals.threads.Seconds(Activity::kReading),
          .decode_seconds = totals.threads.Seconds(Activity::kDecoding)};
}

Epoch::Epoch(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Epoch::Epoch(Epoch&&) noexcept = default;
Epoch& Epoch::operator=(Epoch&&) noexcept = default;
Epoch::~Epoch() = default;

std::optional<Step> Epoch::Fetch() {
  if (impl_->ended) return std::nullopt;
  const ActivityScope waiting(Activity::kIdle, &impl_->loader->totals->consumer);
  if (!impl_->pipeline) impl_->Start();
  if (impl_->process != getpid()) {
    WrongCall("a pass over a loader cannot go on in a forked process; start a new one");
  }
  std::optional<Step> step = impl_->pipeline->Next();
  // Only an epoch with no steps runs out before a step has led to the next.
  if (!step) impl_->loader->Advance(impl_->moves, Bookmark{impl_->epoch + 1});
  if (!step || step->after->epoch != step->epoch) impl_->Stop();
  return step;
}

void Epoch::Stop() { impl_->Stop(); }

void Epoch::Deliver(const Step& step) {
  impl_->loader->Advance(impl_->moves, *step.after);
  Totals& totals = *impl_->loader->totals;
  ++totals.batches;
  totals.rows += step.rows;
  totals.bytes += step.bytes;
}

std::shared_ptr<arrow::RecordBatch> Epoch::Next() {
  std::optional<Step> step = Fetch();
  if (!step) return nullptr;
  Deliver(*step);
  return std::move(step->batch);
}

}  // namespace recordmill
