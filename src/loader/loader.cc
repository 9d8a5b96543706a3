#include "recordmill/loader.h"

#include <arrow/type.h>
#include <unistd.h>

#include "base/activity.h"
#include "base/buffer.h"
#include "base/threads.h"
#include "loader/courses.h"
#include "loader/pipeline.h"
#include "loader/resources.h"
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
  struct Place {
    std::shared_ptr<const Course> course;  ///< For the epoch of `at`.
    std::shared_ptr<const Course> later;   ///< For any other.
    Bookmark at;
    /// Whether the next pass starts from `at`, not from its epoch's start.
    bool resuming = false;
    /// Counts the calls that have moved the loader. A pass that began before one moves it no more.
    uint64_t moves = 0;
    std::optional<int64_t> steps{};  ///< Of the epoch of `at`, once they have been counted.
    std::shared_ptr<const PoolPlans>
        plans{};  ///< From that count, for a pass from the epoch's start.

    Bookmark StartOfNextPass() const { return resuming ? at : course->StartOf(at.epoch); }
  };

  /// No weights: one part, unmixed.
  Impl(const std::vector<SourcePtr>& parts, std::vector<uint64_t> weights, int64_t total,
       MixedColumns columns, const LoaderOptions& options)
      : courses(WithImageFiles(parts, columns, options.images), std::move(weights), total, columns,
                options),
        stage(std::make_shared<BatchStage>(source()->schema(), parts, columns, options)),
        place_(StartOfFirstEpoch()) {}

  Impl(const Impl& other, int64_t rank, int64_t world_size)
      : courses(other.courses, rank, world_size),
        stage(other.stage),
        totals(other.totals),
        place_(StartOfFirstEpoch()) {}

  const SourcePtr& source() const { return courses.fresh()->data().source; }

  Place place() const {
    const MutexLock lock(mutex_);
    return place_;
  }

  void MoveTo(Place place) {
    const MutexLock lock(mutex_);
    place.moves = place_.moves + 1;
    std::swap(place_, place);  // The old course is freed after the lock, since that takes others.
  }

  /// Does nothing if the loader has been moved since the pass began.
  void Advance(uint64_t moves, const Bookmark& to) {
    std::shared_ptr<const Course> ended;  // Freed after the lock.
    const MutexLock lock(mutex_);
    if (moves != place_.moves) return;
    if (to.epoch != place_.at.epoch) {
      place_.steps.reset();
      place_.plans.reset();
      ended = std::exchange(place_.course, place_.later);
    }
    place_.at = to;
    place_.resuming = false;
  }

  int64_t CountSteps() {
    const Place now = place();
    if (now.steps) return *now.steps;
    const auto plans = std::make_shared<PoolPlans>();
    const int64_t steps = now.course->CountSteps(now.course->StartOf(now.at.epoch), plans.get());
    const MutexLock lock(mutex_);
    if (place_.moves == now.moves && place_.at.epoch == now.at.epoch) {
      place_.steps = steps;
      place_.plans = plans;
    }
    return steps;
  }

  void ResumeAt(Courses::Resumption next) {
    MoveTo({std::move(next.course), std::move(next.later), std::move(next.at), true});
  }

  const Courses courses;
  const std::shared_ptr<const BatchStage> stage;
  std::shared_ptr<Totals> totals = std::make_shared<Totals>();
  std::atomic<bool> warned = false;  ///< Of its resources, which each pass chooses anew.

 private:
  Place StartOfFirstEpoch() const {
    return {courses.fresh(), courses.fresh(), courses.fresh()->StartOf(0)};
  }

  mutable BriefMutex mutex_;
  Place place_ GUARDED_BY(mutex_);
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

  /// If it throws, the pass is as it was, and the next call tries again.
  void Start() {
    const Loader::Impl::Place place = loader->place();
    course = place.course;
    const LoaderData& data = course->data();
    const Bookmark from = place.StartOfNextPass();
    const Resources resources =
        ChooseResources(data, course->options(), from, *loader->stage->schema());
    if (!resources.warning.empty() && !loader->warned.exchange(true)) Warn(resources.warning);
    auto planner =
        std::make_unique<Planner>(*data.source, course->MakeSequence(from),
                                  course->MakeSchedule(from, resources.budget.task_rows,
                                                       place.resuming ? nullptr : place.plans),
                                  resources.budget);
    pipeline = std::make_unique<Pipeline>(
        Pipeline::Setup{data.source, loader->stage, course->options().seed, from.epoch,
                        resources.threads, resources.fetchers, resources.batches,
                        &loader->totals->threads},
        std::move(planner));
    process = getpid();
    moves = place.moves;
    epoch = from.epoch;
  }

  std::shared_ptr<Loader::Impl> loader;
  bool ended = false;
  // These are set by Start().
  std::shared_ptr<const Course> course;  // Outlives the pipeline.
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
int64_t Loader::epoch() const { return impl_->place().at.epoch; }

int Loader::threads() const { return ChooseThreads(impl_->courses.fresh()->options()); }

int64_t Loader::StepsIn(int64_t epoch) const {
  CheckEpoch(epoch);
  const Impl::Place now = impl_->place();
  return epoch == now.at.epoch ? size() : now.later->CountSteps(now.later->StartOf(epoch));
}

int64_t Loader::StepsLeft() const {
  const Impl::Place now = impl_->place();
  return now.resuming ? now.course->CountSteps(now.at) : size();
}

void Loader::SetEpoch(int64_t epoch) {
  CheckEpoch(epoch);
  const Impl::Place now = impl_->place();
  if (epoch != now.at.epoch) impl_->MoveTo({now.later, now.later, now.later->StartOf(epoch)});
}

Epoch Loader::Begin() { return Epoch(std::make_unique<Epoch::Impl>(impl_)); }

std::string Loader::SaveState() const {
  const Impl::Place now = impl_->place();
  return WriteState(now.course->data(), now.course->options(), now.course->ToSave(now.at));
}

void Loader::LoadState(const std::string& state) { impl_->ResumeAt(impl_->courses.Resume(state)); }

void Loader::Remix(const std::string& state) { impl_->ResumeAt(impl_->courses.Remix(state)); }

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
