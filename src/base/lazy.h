#pragma once

#include <unistd.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>

#include "base/fail.h"

namespace recordmill {

/// A mutex that may be held for long. Waiting for it can be interrupted, and it is free in a forked
/// child, where the thread that held it does not exist.
class SlowMutex {
 public:
  void lock() {
    const pid_t self = getpid();
    while (holder_.exchange(self) == self) {
      CheckInterrupt();
      std::this_thread::sleep_for(std::chrono::microseconds(500));
    }
  }
  void unlock() { holder_ = 0; }

 private:
  std::atomic<pid_t> holder_ = 0;
};

/// A value that is made at its first use, by one thread while the others wait. Thread-safe.
template <typename T>
class Lazy {
 public:
  /// Null until the value has been made.
  const T* peek() const { return ready_.load(std::memory_order_acquire); }

  /// If `make` throws, the next caller tries again.
  template <typename Make>
  const T& Get(Make&& make) const {
    if (const T* ready = peek()) return *ready;
    const std::lock_guard lock(mutex_);
    if (peek() == nullptr) {
      value_ = std::make_unique<const T>(make());
      ready_.store(value_.get(), std::memory_order_release);
    }
    return *value_;
  }

 private:
  mutable SlowMutex mutex_;
  mutable std::unique_ptr<const T> value_;
  mutable std::atomic<const T*> ready_ = nullptr;
};

}  // namespace recordmill
