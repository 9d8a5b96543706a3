#include "io/retry.h"

#include <algorithm>
#include <map>
#include <random>
#include <thread>

#include "base/fail.h"
#include "base/mutex.h"
#include "base/threads.h"

namespace recordmill {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

/// A longer Retry-After would look like a hang, so it is reported instead.
constexpr std::chrono::seconds kLongestRequestedPause{600};

/// The times before which servers have asked not to be called again.
class RequestedPauses {
 public:
  Clock::time_point EndFor(const std::string& url) {
    const MutexLock lock(mutex_);
    const auto found = ends_.find(ServerOf(url));
    return found == ends_.end() ? Clock::time_point() : found->second;
  }

  void Add(const std::string& url, milliseconds pause) {
    const MutexLock lock(mutex_);
    Clock::time_point& end = ends_[ServerOf(url)];
    end = std::max(end, Clock::now() + pause);
  }

 private:
  static std::string ServerOf(const std::string& url) {
    return url.substr(0, url.find('/', url.find("://") + 3));
  }

  BriefMutex mutex_;
  std::map<std::string, Clock::time_point> ends_ GUARDED_BY(mutex_);
};

}  // namespace

milliseconds PauseAfter(uint64_t retries) {
  const uint64_t longest =
      std::min<uint64_t>(5000, uint64_t{100} << std::min<uint64_t>(retries, 6));
  // Ranks that failed together must not come back together.
  return milliseconds(longest / 2 + std::random_device()() % (longest / 2));
}

void WithRetries(const std::string& url, std::string_view action,
                 const std::function<void()>& attempt) {
  const uint64_t most_retries = kRemoteRetries.value();
  auto& requested = Immortal<RequestedPauses>();
  Clock::time_point next_attempt;
  for (uint64_t retries = 0;; ++retries) {
    CheckInterrupt();
    while (Clock::now() < std::max(next_attempt, requested.EndFor(url))) {
      std::this_thread::sleep_for(milliseconds(5));
      CheckInterrupt();
    }
    try {
      attempt();
      return;
    } catch (const RequestFailure& failure) {
      if (failure.retry_after > kLongestRequestedPause) {
        Fail(failure.kind, {url}, "{}: {}; the server asks for a pause of {} seconds", action,
             failure.cause, failure.retry_after.count() / 1000);
      }
      if (!failure.transient || retries >= most_retries) {
        Fail(failure.kind, {url}, "{}: {}", action, failure.cause);
      }
      if (failure.retry_after > milliseconds(0)) requested.Add(url, failure.retry_after);
      next_attempt = Clock::now() + failure.retry_after + PauseAfter(retries);
    }
  }
}

}  // namespace recordmill
