#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>

#include "base/mutex.h"
#include "recordmill/hooks.h"

namespace recordmill {

/// The longest that a blocked call waits between two checks for Ctrl-C.
inline constexpr std::chrono::milliseconds kInterruptPeriod{50};

/// Returns the process's single T. It is never destroyed, because worker threads may still be
/// running while static destructors do.
template <typename T>
T& Immortal() {
  static T* const instance = new T();
  return *instance;
}

/// The number of cores that this process may use, given its affinity and its CPU quota.
int AvailableCores();

/// How many tasks of a ParallelFor() may run at once, and in which of the two shared pools.
///
/// A plain number converts to this, and stands for tasks that keep a core busy. All such loops
/// together use about one thread per core. Tasks that mostly wait take IoThreads() instead.
struct Parallelism {
  constexpr Parallelism(int count, bool wait_for_io = false)
      : count(count), wait_for_io(wait_for_io) {}

  int count;
  bool wait_for_io;
};

/// For tasks that mostly wait for a network, and so should not take the place of ones that compute.
constexpr Parallelism IoThreads(int count) { return {count, true}; }

/// The usual number of requests to have under way at once.
inline constexpr Parallelism kRemoteThreads = IoThreads(16);

/// For tasks that read a file and then decode it: one per core, or more if the file is remote.
Parallelism ThreadsForReading(bool remote);

/// Runs task(0) to task(count - 1), and returns when none of them is running any more.
///
/// The calling thread waits meanwhile, calls `tick` every kInterruptPeriod, and can be interrupted.
/// With a single task or thread and no `tick`, it runs the tasks itself. A task may call
/// ParallelFor() again. If tasks throw, the exception of the lowest one is rethrown, and higher
/// ones may not have run.
void ParallelFor(size_t count, Parallelism threads, const std::function<void(size_t)>& task,
                 const std::function<void()>& tick = {});

/// Thrown to unwind a worker whose result is no longer wanted. It is not a std::exception, so that
/// no handler mistakes it for a failure.
struct Cancelled {};

/// Marks this thread as one of the library's workers until the end of the scope. On a worker,
/// CheckInterrupt() does not call the user's hook, but throws Cancelled once `stop` is set.
class WorkerScope {
 public:
  explicit WorkerScope(const std::atomic<bool>& stop);
  WorkerScope(const WorkerScope&) = delete;
  WorkerScope& operator=(const WorkerScope&) = delete;
  ~WorkerScope();
};

/// Whether this thread is a worker that has been told to stop.
bool IsCancelled();
/// Throws Cancelled if IsCancelled(). Otherwise returns whether this thread is a worker.
bool CheckCancelled();

}  // namespace recordmill
