#include "base/threads.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <exception>
#include <thread>
#include <vector>

#include "base/environment.h"
#include "base/fail.h"
#include "base/machine.h"

namespace recordmill {
namespace {

thread_local const std::atomic<bool>* worker_stop = nullptr;

struct ForkSafeMutexes {
  ForkSafeMutexes() { pthread_atfork(LockAll, UnlockAll, UnlockAll); }
  static void LockAll() {
    for (std::mutex& mutex : Immortal<ForkSafeMutexes>().by_rank) mutex.lock();
  }
  static void UnlockAll() {
    for (std::mutex& mutex : Immortal<ForkSafeMutexes>().by_rank) mutex.unlock();
  }
  std::array<std::mutex, 3> by_rank;
};

}  // namespace

std::mutex& ForkSafeMutex(LockRank rank) {
  return Immortal<ForkSafeMutexes>().by_rank[static_cast<size_t>(rank)];
}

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

WorkerScope::WorkerScope(const std::atomic<bool>& stop) { worker_stop = &stop; }
WorkerScope::~WorkerScope() { worker_stop = nullptr; }

bool OnWorkerThread() { return worker_stop != nullptr; }

bool IsCancelled() { return OnWorkerThread() && worker_stop->load(std::memory_order_relaxed); }

bool CheckCancelled() {
  if (IsCancelled()) throw Cancelled{};
  return OnWorkerThread();
}

void ParallelFor(size_t count, int threads, const std::function<void(size_t)>& task,
                 const std::function<void()>& tick) {
  if (!tick && (count <= 1 || threads <= 1)) {
    for (size_t i = 0; i < count; ++i) {
      CheckInterrupt();
      task(i);
    }
    return;
  }
  // A series of calls that each end within the period would otherwise never check.
  CheckInterrupt();
  std::mutex mutex;
  std::condition_variable finished;
  std::atomic<bool> stop = false;
  std::exception_ptr failure;
  size_t next = 0;
  size_t end = count;  // Lowered to the first task that failed.
  size_t running = std::min<size_t>(count, std::max(threads, 1));

  const auto work = [&] {
    const WorkerScope scope(stop);
    std::unique_lock lock(mutex);
    while (next < end && !stop) {
      const size_t i = next++;
      lock.unlock();
      try {
        task(i);
        lock.lock();
      } catch (...) {
        lock.lock();
        if (i < end) failure = std::current_exception();
        end = std::min(end, i);
      }
    }
    --running;
    finished.notify_one();
  };

  RefreshEnvironment();
  std::vector<std::jthread> workers;
  try {
    for (size_t i = running; i > 0; --i) workers.emplace_back(work);
    while (true) {
      {
        std::unique_lock lock(mutex);
        if (finished.wait_for(lock, kInterruptPeriod, [&] { return running == 0; })) break;
      }
      CheckInterrupt();
      if (tick) tick();
    }
  } catch (...) {
    stop = true;
    throw;
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace recordmill
