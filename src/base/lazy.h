#pragma once

#include <unistd.h>

#include <atomic>
#include <memory>
#include <thread>

#include "base/fail.h"
#include "base/mutex.h"

namespace recordmill {

/// A mutex that may be held for long, even across I/O. Waiting for it can be interrupted, and it is
/// free in a forked child, where the thread that held it does not exist.
class THREAD_ANNOTATION(capability("mutex")) SlowMutex {
 public:
  void Lock() THREAD_ANNOTATION(acquire_capability()) {
    const pid_t self = getpid();
    while (holder_.exchange(self) == self) {
      CheckInterrupt();
      std::this_thread::sleep_for(std::chrono::microseconds(500));
    }
  }
  void Unlock() THREAD_ANNOTATION(release_capability()) { holder_ = 0; }

 private:
  // The process in which it is held, or 0. Any other process's ID was inherited through fork().
  std::atomic<pid_t> holder_ = 0;
};

/// A value that is made at its first use, by one thread while the others wait. Thread-safe.
template <typename T>
class Lazy {
 public:
  /// Returns the value, or null if it has not been made yet. Never waits.
  const T* peek() const { return ready_.load(std::memory_order_acquire); }

  /// Returns the value, and calls `make` for it if need be. If `make` throws, the next caller tries
  /// again.
  template <typename Make>
  const T& Get(Make&& make) const {
    if (const T* ready = peek()) return *ready;
    const MutexLock lock(mutex_);
    if (peek() == nullptr) {
      value_ = std::make_unique<const T>(make());
      ready_.store(value_.get(), std::memory_order_release);
    }
    return *value_;
  }

 private:
  mutable SlowMutex mutex_;
  mutable std::unique_ptr<const T> value_ GUARDED_BY(mutex_);
  mutable std::atomic<const T*> ready_ = nullptr;  // Equals `value_` once that is complete.
};

}  // namespace recordmill
