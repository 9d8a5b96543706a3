#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "base/activity.h"
#include "loader/batch_budget.h"
#include "loader/batch_stage.h"
#include "loader/planner.h"
#include "source/gather.h"

namespace recordmill {

/// The threads of one pass. They load chunks and decode tasks ahead of the consumer, who gets the
/// steps in order whatever the threads do. Destroying it stops and joins them.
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
    ActivityTimes* times = nullptr;  ///< Where the threads book their time. Outlives the pipeline.
  };

  Pipeline(Setup setup, std::unique_ptr<Planner> planner);
  ~Pipeline();

  /// Waits for the next step, and reports the damage that was skipped in it; nullopt at the end.
  /// It may be called again after an interrupt, but not after the end.
  std::optional<Step> Next();

 private:
  struct DecodedStep {
    Step step;
    DeferredDamage damage;
    std::exception_ptr failure;  // Set instead of `step`.
  };
  /// A task's steps, up to and including the first that failed. None: the end of the pass.
  using Outcome = std::deque<DecodedStep>;

  /// The rows of some consecutive steps. A row with no slot has to be read.
  struct Rows {
    std::span<const Pick> picks;
    std::span<Slot* const> slots;
    std::span<const uint64_t> chances;

    Rows Part(size_t first, size_t count) const {
      return {picks.subspan(first, count), slots.subspan(first, count),
              chances.subspan(first, count)};
    }
  };

  Outcome AwaitOutcome();
  void Work(bool decodes);
  void RunNextTask(int64_t rows_together);
  void Decode(Task& task, bool first, bool together, Outcome& outcome);
  /// These two append the steps to `outcome`. They give false if the last of those has failed.
  /// `gathered`, if not null, has all of the step's rows already.
  bool DecodeStep(PlannedStep& step, const Rows& rows, Outcome& outcome, BatchPtr gathered = {});
  /// Gathers all the steps' rows in one call. The result is the same as one step at a time gives.
  bool DecodeTogether(std::span<PlannedStep> steps, const Rows& rows, Outcome& outcome);
  Gathered GatherFromSlots(const Rows& rows, DeferredDamage& damage);
  /// Waits for a slot that another thread is loading, and loads later ones meanwhile.
  void Await(const Slot& slot);
  /// Loads the most urgent chunk that is wanted. `lock` holds `mutex_`, and is let go for that.
  void LoadNext(std::unique_lock<std::mutex>& lock);
  /// Sees that the earlier chunks of the slot's chain are loaded, and then calls LoadAlone().
  void Load(Slot& slot);
  /// Does nothing if another thread has taken the slot.
  void LoadAlone(Slot& slot);
  void Stop();

  Setup setup_;
  std::mutex planner_mutex_;
  std::unique_ptr<Planner> planner_;
  uint64_t planned_ = 0;

  std::mutex mutex_;
  std::condition_variable work_ready_;
  std::condition_variable slot_loaded_;
  std::condition_variable outcome_ready_;
  std::deque<std::weak_ptr<Slot>> to_load_;
  std::map<uint64_t, Outcome> outcomes_;
  BatchBudget budget_;
  size_t under_way_ = 0;
  bool planned_all_ = false;
  std::atomic<bool> stop_ = false;

  // These two are the consumer's own.
  uint64_t taken_ = 0;
  Outcome current_;
  std::vector<std::thread> threads_;
};

}  // namespace recordmill
