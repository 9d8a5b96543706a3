#pragma once

#include <functional>
#include <list>

#include "base/mutex.h"

namespace recordmill {

/// The threads behind ParallelFor(). Thread-safe.
///
/// A pool has no fixed size. Each job says how busy the pool may be for it to start, so a job that
/// others wait for can always get a thread. A thread ends after a second without work, which leaves
/// an idle process with no threads of ours.
class ThreadPool {
 public:
  /// The process's two pools. A forked child gets new ones, since it has none of the threads.
  static ThreadPool& ForWork();
  static ThreadPool& ForIo();

  /// Starts `job`, which must not throw, however busy the pool is. Throws kLimit if that takes a
  /// new thread and the system refuses it.
  void Start(std::function<void()> job) EXCLUDES(mutex_);
  /// Starts `job`, which must not throw, as soon as fewer than `limit` threads are busy.
  void StartWhenBelow(int limit, std::function<void()> job) EXCLUDES(mutex_);

  /// While one lives, the calling thread does not count as busy in the pool that it belongs to, if
  /// any. For a job that waits for other jobs.
  class Waiting {
   public:
    Waiting();
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;
    ~Waiting();
  };

 private:
  struct Job {
    std::function<void()> run;
    int limit;
  };

  void ChangeBusy(int change) EXCLUDES(mutex_);
  /// Moves every queued job whose limit allows it to `assigned_`.
  void AssignQueued() REQUIRES(mutex_);
  /// Sees that an idle thread will take one more job. Returns false if no thread could be made.
  bool ReserveThread() REQUIRES(mutex_);
  void RunThread() EXCLUDES(mutex_);

  Mutex mutex_;
  ConditionVariable job_assigned_;
  std::list<Job> queued_ GUARDED_BY(mutex_);
  /// Jobs that an idle thread is about to take. Invariant: assigned_.size() <= idle_.
  std::list<Job> assigned_ GUARDED_BY(mutex_);
  /// Threads that exist and are not inside a job.
  size_t idle_ GUARDED_BY(mutex_) = 0;
  /// Jobs that are assigned or running, less those that are Waiting.
  int busy_ GUARDED_BY(mutex_) = 0;
};

}  // namespace recordmill
