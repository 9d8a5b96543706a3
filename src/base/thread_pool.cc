#include "base/thread_pool.h"

#include <pthread.h>

#include <atomic>
#include <cassert>
#include <memory>
#include <system_error>
#include <thread>

#include "base/fail.h"

namespace recordmill {
namespace {

constexpr std::chrono::seconds kLongestIdle{1};

struct Pools {
  ThreadPool work;
  ThreadPool io;
};

// Never freed. At exit, idle threads still wait in them; in a forked child, they may be locked.
std::atomic<Pools*> pools = nullptr;
[[maybe_unused]] const int registered = pthread_atfork(nullptr, nullptr, [] { pools = nullptr; });

thread_local ThreadPool* pool_of_this_thread = nullptr;

Pools& ThePools() {
  Pools* existing = pools;
  if (existing != nullptr) return *existing;
  auto fresh = std::make_unique<Pools>();
  return pools.compare_exchange_strong(existing, fresh.get()) ? *fresh.release() : *existing;
}

}  // namespace

ThreadPool& ThreadPool::ForWork() { return ThePools().work; }
ThreadPool& ThreadPool::ForIo() { return ThePools().io; }

void ThreadPool::Start(std::function<void()> job) {
  const MutexLock lock(mutex_);
  if (!ReserveThread()) Fail(Kind::kLimit, {}, "the system refuses to start another thread");
  assigned_.push_back({std::move(job), 0});
}

void ThreadPool::StartWhenBelow(int limit, std::function<void()> job) {
  const MutexLock lock(mutex_);
  queued_.push_back({std::move(job), limit});
  AssignQueued();
}

ThreadPool::Waiting::Waiting() {
  if (pool_of_this_thread != nullptr) pool_of_this_thread->ChangeBusy(-1);
}

ThreadPool::Waiting::~Waiting() {
  if (pool_of_this_thread != nullptr) pool_of_this_thread->ChangeBusy(1);
}

void ThreadPool::ChangeBusy(int change) {
  const MutexLock lock(mutex_);
  busy_ += change;
  AssignQueued();
}

void ThreadPool::AssignQueued() {
  for (auto job = queued_.begin(); job != queued_.end();) {
    const auto next = std::next(job);
    if (busy_ < job->limit && ReserveThread()) assigned_.splice(assigned_.end(), queued_, job);
    job = next;
  }
}

bool ThreadPool::ReserveThread() {
  assert(assigned_.size() <= idle_);
  if (assigned_.size() == idle_) {
    try {
      std::thread(&ThreadPool::RunThread, this).detach();
    } catch (const std::system_error&) {
      return false;
    }
    ++idle_;
  }
  ++busy_;
  job_assigned_.NotifyOne();
  return true;
}

void ThreadPool::RunThread() {
  pthread_setname_np(pthread_self(), "recordmill-pool");
  pool_of_this_thread = this;
  const MutexLock lock(mutex_);
  while (true) {
    while (assigned_.empty()) {
      const bool woken = job_assigned_.WaitFor(mutex_, kLongestIdle);
      if (!woken && assigned_.empty()) {
        --idle_;
        return;
      }
    }
    const Job job = std::move(assigned_.front());
    assigned_.pop_front();
    --idle_;
    {
      const MutexUnlock unlock(mutex_);
      job.run();
    }
    ++idle_;
    --busy_;
    AssignQueued();
  }
}

}  // namespace recordmill
