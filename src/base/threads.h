#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <mutex>

#include "recordmill/hooks.h"

namespace recordmill {

inline constexpr std::chrono::milliseconds kInterruptPeriod{50};

/// The process's one T, never destroyed: worker threads may outlive static destructors.
template <typename T>
T& Immortal() {
  static T* const instance = new T();
  return *instance;
}

/// Locks that are free in a child after fork(), whatever other threads were doing. Hold one only
/// for a few steps, never across I/O, and take them in this order.
enum class LockRank { kCaches, kDescriptors, kPool };
std::mutex& ForkSafeMutex(LockRank rank = LockRank::kCaches);

/// The cores that this process may run on.
int AvailableCores();
/// How many to run at once where each mostly waits for a network.
inline constexpr int kRemoteThreads = 16;

/// Unwinds a worker whose result is no longer wanted. Not a std::exception, so that no handler
/// takes it for a failure.
struct Cancelled {};

/// Marks this thread as one of the library's workers for the scope's life: CheckInterrupt() then
/// throws Cancelled once `stop` is set, instead of calling the user's hook.
class WorkerScope {
 public:
  explicit WorkerScope(const std::atomic<bool>& stop);
  WorkerScope(const WorkerScope&) = delete;
  WorkerScope& operator=(const WorkerScope&) = delete;
  ~WorkerScope();
};

/// Whether this thread is a worker that has been told to stop.
bool IsCancelled();
/// Whether this thread is a worker; throws Cancelled if it has been told to stop.
bool CheckCancelled();

/// Runs task(0..count-1) on up to `threads` threads. The caller's thread waits, calls `tick` now
/// and then, and can be interrupted. Rethrows the failure of the lowest task that failed; tasks
/// after a failure may not run.
void ParallelFor(size_t count, int threads, const std::function<void(size_t)>& task,
                 const std::function<void()>& tick = {});

}  // namespace recordmill
