#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "loader/planner.h"
#include "source/gather.h"

namespace recordmill {

/// The threads of one pass. They load chunks and decode tasks ahead of the consumer, who gets the
/// steps in order whatever the threads do. Destroying it stops and joins them.
class Pipeline {
 public:
  struct Setup {
    SourcePtr source;
    std::shared_ptr<arrow::Schema> schema;  ///< The source's, and `_valid` if steps are padded.
    int64_t epoch = 0;
    int threads = 1;
    int fetchers = 0;  ///< Further threads that only load, to hide a network's delay.
    size_t depth = 1;  ///< Tasks that may be under way or waiting to be taken.
  };

  Pipeline(Setup setup, std::unique_ptr<Planner> planner);
  ~Pipeline();

  /// Waits for the next step; nullopt at the end. Can be interrupted, and then called again.
  std::optional<Step> Next();

 private:
  /// A task's steps up to the first that failed. With neither, the end of the pass.
  struct Outcome {
    std::deque<Step> steps;
    std::exception_ptr failure;
  };

  void Work(bool decodes);
  void RunNextTask();
  void Decode(Task& task, bool first, Outcome& outcome);
  Gathered DecodeStep(const PlannedStep& step, std::span<const Pick> picks,
                      std::span<Slot* const> slots);
  /// Waits for a slot that another thread is loading, and loads later ones meanwhile.
  void Await(const Slot& slot);
  /// Loads the most urgent chunk that is wanted. `lock` holds `mutex_`, and is let go for that.
  void LoadNext(std::unique_lock<std::mutex>& lock);
  /// Does nothing if another thread has taken the slot.
  void Load(Slot& slot);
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
  size_t under_way_ = 0;
  bool planned_all_ = false;
  std::atomic<bool> stop_ = false;

  uint64_t taken_ = 0;  // The consumer's own, like `current_`.
  std::optional<Outcome> current_;
  std::vector<std::thread> threads_;
};

}  // namespace recordmill
