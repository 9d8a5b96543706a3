// Accounts of what a loader's threads spend their time on.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace recordmill {

enum class Activity : uint8_t { kIdle, kReading, kDecoding };

/// The wall time of any number of threads, summed per activity. Thread-safe.
class ActivityTimes {
 public:
  void Add(Activity activity, std::chrono::nanoseconds time);
  double Seconds(Activity activity) const;

 private:
  std::array<std::atomic<int64_t>, 3> nanoseconds_{};
};

/// Books the calling thread's time to one activity, for as long as the object lives. Scopes nest,
/// and each moment is booked to the innermost scope alone.
class ActivityScope {
 public:
  /// Books to the times of the enclosing scope. On a thread that has none, it does nothing.
  explicit ActivityScope(Activity activity);
  ActivityScope(Activity activity, ActivityTimes* times);
  ActivityScope(const ActivityScope&) = delete;
  ActivityScope& operator=(const ActivityScope&) = delete;
  ~ActivityScope();

 private:
  Activity outer_activity_;
  ActivityTimes* outer_times_;
};

}  // namespace recordmill
