// Measures how much time a loader's threads spend reading and decoding.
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

/// Adds the calling thread's time to one activity, for as long as the object lives. Scopes nest,
/// and each moment counts for the innermost scope only.
class ActivityScope {
 public:
  /// Adds to the same ActivityTimes as the enclosing scope. If there is none, it does nothing.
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
