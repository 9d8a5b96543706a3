#pragma once

// Mutexes whose use Clang can check. Mark each member that a mutex protects with GUARDED_BY, and
// each function that expects the mutex to be held with REQUIRES; `make lint` then rejects any
// access without it. The analysis does not look into lambdas, so wait in a `while` loop rather than
// with a predicate.

#include <chrono>
#include <condition_variable>
#include <mutex>

#if defined(__clang__)
#define THREAD_ANNOTATION(annotation) __attribute__((annotation))
#else
#define THREAD_ANNOTATION(annotation)
#endif

/// On a member: it may be read or written only while `mutex` is held.
#define GUARDED_BY(mutex) THREAD_ANNOTATION(guarded_by(mutex))
/// On a function: the caller holds the mutexes.
#define REQUIRES(...) THREAD_ANNOTATION(requires_capability(__VA_ARGS__))
/// On a function: the caller does not hold the mutexes, because the function takes them itself.
#define EXCLUDES(...) THREAD_ANNOTATION(locks_excluded(__VA_ARGS__))

namespace recordmill {

/// An ordinary mutex, for an object that has threads of its own. After fork() it may stay locked
/// in the child, which must therefore abandon the object.
class THREAD_ANNOTATION(capability("mutex")) Mutex {
 public:
  void Lock() THREAD_ANNOTATION(acquire_capability()) { mutex_.lock(); }
  void Unlock() THREAD_ANNOTATION(release_capability()) { mutex_.unlock(); }
  bool TryLock() THREAD_ANNOTATION(try_acquire_capability(true)) { return mutex_.try_lock(); }

 private:
  friend class ConditionVariable;
  std::mutex mutex_;
};

/// A mutex for an object that a forked child goes on using, such as a cache inside a data set.
///
/// fork() waits until no thread holds any BriefMutex, so the child finds them all free and the data
/// behind them consistent. Hold one only for a few steps: never across I/O, a wait for another
/// thread, or a call into Python.
class THREAD_ANNOTATION(capability("mutex")) BriefMutex {
 public:
  void Lock() THREAD_ANNOTATION(acquire_capability());
  void Unlock() THREAD_ANNOTATION(release_capability());

 private:
  std::mutex mutex_;
};

/// Holds a mutex until the end of the scope: `const MutexLock lock(mutex_);`.
template <typename AnyMutex>
class THREAD_ANNOTATION(scoped_lockable) MutexLock {
 public:
  explicit MutexLock(AnyMutex& mutex) THREAD_ANNOTATION(acquire_capability(mutex)) : mutex_(mutex) {
    mutex_.Lock();
  }
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() THREAD_ANNOTATION(release_capability()) { mutex_.Unlock(); }

 private:
  AnyMutex& mutex_;
};

/// Releases a held mutex, and takes it again at the end of the scope.
class THREAD_ANNOTATION(scoped_lockable) MutexUnlock {
 public:
  explicit MutexUnlock(Mutex& mutex) THREAD_ANNOTATION(release_capability(mutex)) : mutex_(mutex) {
    mutex_.Unlock();
  }
  MutexUnlock(const MutexUnlock&) = delete;
  MutexUnlock& operator=(const MutexUnlock&) = delete;
  ~MutexUnlock() THREAD_ANNOTATION(release_capability()) { mutex_.Lock(); }

 private:
  Mutex& mutex_;
};

/// Both waits release `mutex` while they sleep, and may return early, so call them in a loop.
class ConditionVariable {
 public:
  void Wait(Mutex& mutex) REQUIRES(mutex) {
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    variable_.wait(lock);
    lock.release();
  }

  /// Returns false if the time ran out.
  bool WaitFor(Mutex& mutex, std::chrono::nanoseconds timeout) REQUIRES(mutex) {
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    const std::cv_status status = variable_.wait_for(lock, timeout);
    lock.release();
    return status == std::cv_status::no_timeout;
  }

  void NotifyOne() { variable_.notify_one(); }
  void NotifyAll() { variable_.notify_all(); }

 private:
  std::condition_variable variable_;
};

}  // namespace recordmill
