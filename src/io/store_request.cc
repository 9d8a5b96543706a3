#include "io/store_request.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <future>
#include <thread>
#include <utility>

#include "base/environment.h"
#include "base/fail.h"
#include "base/threads.h"
#include "io/retry.h"
#include "io/store_errors.h"

namespace recordmill {
namespace {

using std::chrono::milliseconds;

/// Arrow holds a process-wide lock during each S3 request, and a child that inherits it locked
/// hangs. So fork() waits while one of these lives, and new ones wait for fork().
///
/// The forking thread may hold any lock of the host, such as Python's GIL. So no hook may be called
/// while a guard lives, which is why guards live only on the library's own threads.
class ForkGuard {
 public:
  ForkGuard() {
    // Counting comes before looking, so that this guard and a fork() cannot miss each other.
    ++under_way;
    while (forks > 0) {
      --under_way;
      std::this_thread::sleep_for(milliseconds(1));
      ++under_way;
    }
  }
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard() { --under_way; }

  static void Install() {
    [[maybe_unused]] static const int kInstalled =
        pthread_atfork(Drain, [] { --forks; }, StartChild);
    // An abandoned request must end before the client library's globals are destroyed.
    [[maybe_unused]] static const int kAtExit = std::atexit([] { AwaitRequests(); });
  }
  static bool ForkIsWaiting() { return forks > 0; }
  /// Waits for all requests to end, for a minute at most. Returns whether they have.
  static bool AwaitRequests() {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    while (under_way > 0) {
      if (std::chrono::steady_clock::now() >= deadline) return false;
      std::this_thread::sleep_for(milliseconds(1));
    }
    return true;
  }
  /// Whether this process was forked while a request would not end.
  static bool Spoilt() { return spoilt; }

 private:
  static void Drain() {
    ++forks;
    drained = AwaitRequests();
  }
  static void StartChild() {
    spoilt = spoilt || !drained;
    forks = 0;
    under_way = 0;
  }

  static inline std::atomic<int> under_way = 0;
  static inline std::atomic<int> forks = 0;  // The calls of fork() that are waiting.
  static inline thread_local bool drained = true;
  static inline bool spoilt = false;
};

/// A read is retried from outside the S3 client, because each attempt needs a fresh buffer. On the
/// thread of a read, the client only notes whether the error deserves a retry.
thread_local bool is_reading = false;
thread_local bool deserves_retry = false;

/// Retries all other calls. Some of them, such as the pages of a listing, run on Arrow's threads.
class RetryStrategy final : public arrow::fs::S3RetryStrategy {
 public:
  /// How often any call has stopped retrying so that a fork() could go ahead.
  static inline std::atomic<uint64_t> yields_to_fork = 0;

  bool ShouldRetry(const S3Error& error, int64_t retries) override {
    if (is_reading) {
      deserves_retry = IsTransient(error);
      return false;
    }
    if (!IsTransient(error) || std::cmp_greater_equal(retries, kRemoteRetries.value()))
      return false;
    // The pause is made here, because the client's own cannot be cut short.
    const auto end = std::chrono::steady_clock::now() + PauseAfter(retries);
    while (!IsCancelled()) {
      if (ForkGuard::ForkIsWaiting()) {
        ++yields_to_fork;
        return false;
      }
      if (std::chrono::steady_clock::now() >= end) return true;
      std::this_thread::sleep_for(milliseconds(5));
    }
    return false;
  }

  int64_t CalculateDelayBeforeNextRetry(const S3Error& /*error*/, int64_t /*retries*/) override {
    return 0;
  }
};

struct Outcome {
  arrow::Status status;
  bool retry = false;
};

Outcome RunGuarded(const Requests& requests) {
  const uint64_t yields_before = RetryStrategy::yields_to_fork;
  const ForkGuard guard;
  arrow::Status status = requests();
  return {std::move(status), deserves_retry || RetryStrategy::yields_to_fork != yields_before};
}

/// Runs `requests` on a new thread, while this one stays free to be interrupted.
Outcome RunOnOwnThread(Requests requests, OnInterrupt on_interrupt) {
  const auto stop = std::make_shared<std::atomic<bool>>(false);
  std::packaged_task<Outcome()> task([stop, requests = std::move(requests)] {
    const WorkerScope scope(*stop);
    return RunGuarded(requests);
  });
  std::future<Outcome> outcome = task.get_future();
  RefreshEnvironment();
  std::thread thread(std::move(task));
  try {
    while (outcome.wait_for(kInterruptPeriod) != std::future_status::ready) CheckInterrupt();
  } catch (...) {
    *stop = true;
    if (on_interrupt == OnInterrupt::kAbandon) {
      thread.detach();
    } else {
      thread.join();
    }
    throw;
  }
  thread.join();
  return outcome.get();
}

}  // namespace

void RequestOnce(Requests requests, OnInterrupt on_interrupt) {
  if (ForkGuard::Spoilt()) {
    throw RequestFailure{.cause = "this process was forked during a request that would not end"};
  }
  const Outcome outcome = RunOnOwnThread(std::move(requests), on_interrupt);
  if (!outcome.status.ok()) ThrowFailure(outcome.status, outcome.retry);
}

void ReadS3RangeOnce(Requests read) {
  RequestOnce([read = std::move(read)] {
    is_reading = true;  // The thread ends with this request.
    return read();
  });
}

void Request(const std::string& url, std::string_view action, const Requests& requests,
             OnInterrupt on_interrupt) {
  WithRetries(url, action, [&] { RequestOnce(requests, on_interrupt); });
}

std::shared_ptr<arrow::fs::S3RetryStrategy> MakeS3RetryStrategy() {
  return std::make_shared<RetryStrategy>();
}

void GuardForkAndExit() { ForkGuard::Install(); }

}  // namespace recordmill
