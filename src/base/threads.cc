#include "base/threads.h"

#include <sched.h>

#include <algorithm>
#include <exception>
#include <memory>
#include <thread>
#include <utility>

#include "base/environment.h"
#include "base/fail.h"
#include "base/machine.h"
#include "base/thread_pool.h"

namespace recordmill {
namespace {

// Loops that wait for I/O nest: 16 shards at once, each of them read in several ranges.
constexpr int kMostIoThreads = 256;

thread_local const std::atomic<bool>* worker_stop = nullptr;

/// The state of one ParallelFor(). Pool threads share it, and one of them may come only after the
/// call has returned. It then finds no task left, and so never touches `task_`.
class Loop {
 public:
  Loop(size_t count, const std::function<void(size_t)>& task) : task_(task), end_(count) {}

  /// Runs tasks until none is left to start.
  void Work() {
    const WorkerScope scope(stop_);
    const MutexLock lock(mutex_);
    while (next_ < end_) RunTask(next_++);
    if (running_ == 0) finished_.NotifyOne();
  }

  /// Waits for kInterruptPeriod at most, and returns whether the loop has ended.
  bool AwaitEnd() {
    const MutexLock lock(mutex_);
    if (!HasEnded()) finished_.WaitFor(mutex_, kInterruptPeriod);
    return HasEnded();
  }

  /// Starts no more tasks, tells the running ones to stop, and waits for them.
  void Cancel() {
    stop_ = true;
    const MutexLock lock(mutex_);
    end_ = 0;
    while (!HasEnded()) finished_.Wait(mutex_);
    failure_ = nullptr;
  }

  std::exception_ptr TakeFailure() {
    const MutexLock lock(mutex_);
    return std::exchange(failure_, nullptr);
  }

 private:
  bool HasEnded() const REQUIRES(mutex_) { return next_ >= end_ && running_ == 0; }

  void RunTask(size_t index) REQUIRES(mutex_) {
    ++running_;
    try {
      const MutexUnlock unlock(mutex_);
      task_(index);
    } catch (...) {
      if (index < end_) {
        end_ = index;
        failure_ = std::current_exception();
      }
    }
    --running_;
  }

  const std::function<void(size_t)>& task_;
  std::atomic<bool> stop_ = false;
  Mutex mutex_;
  ConditionVariable finished_;
  size_t next_ GUARDED_BY(mutex_) = 0;
  size_t end_ GUARDED_BY(mutex_);  // Lowered to the first task that has failed.
  size_t running_ GUARDED_BY(mutex_) = 0;
  std::exception_ptr failure_ GUARDED_BY(mutex_);
};

}  // namespace

int AvailableCores() {
  // The quota is read once, since that takes several files. Threads that race read the same.
  static std::atomic<int> quota = 0;
  if (quota == 0) quota = ReadCgroupLimits().cores.value_or(INT32_MAX);
  cpu_set_t cores;
  const int allowed = sched_getaffinity(0, sizeof(cores), &cores) == 0
                          ? CPU_COUNT(&cores)
                          : static_cast<int>(std::thread::hardware_concurrency());
  return std::clamp(allowed, 1, quota.load());
}

Parallelism ThreadsForReading(bool remote) {
  const int cores = AvailableCores();
  return remote ? IoThreads(std::max(cores, kRemoteThreads.count)) : cores;
}

void ParallelFor(size_t count, Parallelism threads, const std::function<void(size_t)>& task,
                 const std::function<void()>& tick) {
  if (!tick && (count <= 1 || threads.count <= 1)) {
    for (size_t i = 0; i < count; ++i) {
      CheckInterrupt();
      task(i);
    }
    return;
  }
  // A series of calls that each end within the period would otherwise never check.
  CheckInterrupt();
  RefreshEnvironment();
  ThreadPool& pool = threads.wait_for_io ? ThreadPool::ForIo() : ThreadPool::ForWork();
  const int limit =
      std::max(threads.count, threads.wait_for_io ? kMostIoThreads : AvailableCores());
  const auto loop = std::make_shared<Loop>(count, task);
  const auto work = [loop] { loop->Work(); };
  const ThreadPool::Waiting waiting;
  try {
    // One thread starts however busy the pool is. The busy threads may all be waiting for this
    // loop, because it is nested in theirs or holds a lock that they need.
    pool.Start(work);
    for (size_t i = 1; i < count && std::cmp_less(i, threads.count); ++i) {
      pool.StartWhenBelow(limit, work);
    }
    while (!loop->AwaitEnd()) {
      CheckInterrupt();
      if (tick) tick();
    }
  } catch (...) {
    loop->Cancel();
    throw;
  }
  if (const std::exception_ptr failure = loop->TakeFailure()) std::rethrow_exception(failure);
}

WorkerScope::WorkerScope(const std::atomic<bool>& stop) { worker_stop = &stop; }
WorkerScope::~WorkerScope() { worker_stop = nullptr; }

bool OnWorkerThread() { return worker_stop != nullptr; }

bool IsCancelled() { return OnWorkerThread() && worker_stop->load(std::memory_order_relaxed); }

bool CheckCancelled() {
  if (IsCancelled()) throw Cancelled{};
  return OnWorkerThread();
}

}  // namespace recordmill
