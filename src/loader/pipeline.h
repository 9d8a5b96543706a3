#pragma once

#include <deque>
#include <map>
#include <thread>

#include "base/activity.h"
#include "base/mutex.h"
#include "loader/batch_budget.h"
#include "loader/batch_stage.h"
#include "loader/planner.h"
#include "source/gather.h"

namespace recordmill {

/// The threads behind one Epoch. They load chunks and decode tasks ahead of the consumer, who gets
/// the steps in order whatever the threads do. Destroying the pipeline stops and joins them.
///
/// Each thread repeats this: if the budget allows another task, take it from the planner and decode
/// it, loading any of its chunks that nobody has begun. Otherwise load a chunk that will be needed
/// later. Tasks are numbered as they are planned, and the consumer takes their outcomes by number.
class Pipeline {
 public:
  struct Setup {
    SourcePtr source;
    std::shared_ptr<const BatchStage> stage;
    uint64_t seed = 0;
    int64_t epoch = 0;
    int threads = 1;
    int fetchers = 0;  ///< Further threads that only load, to hide a network's delay.
    BatchLimits batches;
    ActivityTimes* times = nullptr;  ///< Receives the threads' times. Outlives the pipeline.
  };

  Pipeline(Setup setup, std::unique_ptr<Planner> planner);
  ~Pipeline();

  /// Waits for the next step, and reports the damage that was skipped in it. Returns nullopt at
  /// the end. It may be called again after an interrupt, but not after the end.
  std::optional<Step> Next();

 private:
  struct DecodedStep {
    Step step;
    DeferredDamage damage;
    std::exception_ptr failure;  // Set instead of `step`.
  };
  /// A task's steps, up to and including the first that failed. It is empty at the epoch's end.
  using Outcome = std::deque<DecodedStep>;

  /// The rows of some consecutive steps. A row whose slot is null must be read from its file.
  struct Rows {
    std::span<const Pick> picks;
    std::span<ChunkSlot* const> slots;
    std::span<const uint64_t> chances;

    Rows Part(size_t first, size_t count) const {
      return {picks.subspan(first, count), slots.subspan(first, count),
              chances.subspan(first, count)};
    }
  };

  Outcome AwaitOutcome() EXCLUDES(mutex_);
  /// A thread's main loop. A fetcher passes false for `decodes`, and only loads chunks.
  void Work(bool decodes) EXCLUDES(mutex_);
  /// `rows_together` is from BatchBudget::rows_together().
  void RunNextTask(int64_t rows_together) EXCLUDES(mutex_);
  /// Takes the next task from the planner, and queues the chunks that it wants. Sets `number` even
  /// if it throws, so that the failure reaches the consumer in its turn.
  std::optional<Task> PlanTask(int64_t rows_together, uint64_t& number) EXCLUDES(mutex_);
  /// Hands an outcome to the consumer. After a task that `was_short`, a waiting consumer may be
  /// left asleep until a few more have ended, and at most until its next check for interrupts.
  void Publish(uint64_t number, Outcome outcome, bool was_short) EXCLUDES(mutex_);
  void Decode(Task& task, bool is_first_task, bool together, Outcome& outcome);
  /// These two append the steps to `outcome`. They return false if the last of those has failed.
  /// `gathered`, if not null, has all of the step's rows already.
  bool DecodeStep(PlannedStep& step, const Rows& rows, Outcome& outcome, BatchPtr gathered = {});
  /// Gathers all the steps' rows in one call. The result is the same as one step at a time gives.
  bool DecodeTogether(std::span<PlannedStep> steps, const Rows& rows, Outcome& outcome);
  Gathered GatherFromSlots(const Rows& rows, DeferredDamage& damage);
  /// Waits for a slot that another thread is loading, and loads later ones meanwhile.
  void Await(const ChunkSlot& slot) EXCLUDES(mutex_);
  /// Loads the most urgent chunk that is wanted, and releases the mutex meanwhile.
  void LoadNext() REQUIRES(mutex_);
  /// Sees that the earlier chunks of the slot's chain are loaded, and then calls LoadAlone().
  void Load(ChunkSlot& slot) EXCLUDES(mutex_);
  /// Does nothing if another thread has already begun to load the slot.
  void LoadAlone(ChunkSlot& slot) EXCLUDES(mutex_);
  void Stop() EXCLUDES(mutex_);

  const Setup setup_;

  // Planning can take long, so it has a mutex of its own. No thread holds both.
  Mutex planner_mutex_;
  std::unique_ptr<Planner> planner_ GUARDED_BY(planner_mutex_);
  uint64_t tasks_planned_ GUARDED_BY(planner_mutex_) = 0;

  Mutex mutex_;
  ConditionVariable work_ready_;     // A task may start, or `to_load_` has grown.
  ConditionVariable slot_loaded_;    // Some slot has become kLoaded, which happens under `mutex_`.
  ConditionVariable outcome_ready_;  // The outcome that the consumer takes next is there.
  std::deque<std::weak_ptr<ChunkSlot>> to_load_ GUARDED_BY(mutex_);  // The most urgent first.
  std::map<uint64_t, Outcome> outcomes_ GUARDED_BY(mutex_);  // By task, until they are taken.
  BatchBudget budget_ GUARDED_BY(mutex_);
  // Tasks that have been started and not yet taken. Invariant: outcomes_.size() <= under_way_.
  size_t under_way_ GUARDED_BY(mutex_) = 0;
  uint64_t tasks_taken_ GUARDED_BY(mutex_) = 0;
  bool planned_all_ GUARDED_BY(mutex_) = false;  // A task has met the end, or has failed.
  std::atomic<bool> stop_ = false;  // Set under `mutex_`, so that no waiting thread misses it.

  // Only the consumer's thread uses these.
  Outcome current_;
  std::vector<std::thread> threads_;
};

}  // namespace recordmill
