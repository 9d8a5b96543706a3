#include "base/activity.h"

namespace recordmill {
namespace {

using Clock = std::chrono::steady_clock;

struct Booking {
  Activity activity = Activity::kIdle;
  ActivityTimes* times = nullptr;
  Clock::time_point since{};
};

thread_local Booking current;

void SwitchTo(Activity activity, ActivityTimes* times) {
  if (current.times == nullptr && times == nullptr) return;
  const Clock::time_point now = Clock::now();
  if (current.times != nullptr) current.times->Add(current.activity, now - current.since);
  current = {activity, times, now};
}

}  // namespace

void ActivityTimes::Add(Activity activity, std::chrono::nanoseconds time) {
  nanoseconds_[static_cast<size_t>(activity)].fetch_add(time.count(), std::memory_order_relaxed);
}

double ActivityTimes::Seconds(Activity activity) const {
  const std::chrono::nanoseconds time(nanoseconds_[static_cast<size_t>(activity)].load());
  return std::chrono::duration<double>(time).count();
}

ActivityScope::ActivityScope(Activity activity) : ActivityScope(activity, current.times) {}

ActivityScope::ActivityScope(Activity activity, ActivityTimes* times)
    : outer_activity_(current.activity), outer_times_(current.times) {
  SwitchTo(activity, times);
}

ActivityScope::~ActivityScope() { SwitchTo(outer_activity_, outer_times_); }

}  // namespace recordmill
