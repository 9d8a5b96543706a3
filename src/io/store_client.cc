#include "io/store_client.h"

#include <arrow/filesystem/gcsfs.h>
#include <arrow/filesystem/s3fs.h>
#include <arrow/util/io_util.h>
#include <arrow/util/thread_pool.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <future>
#include <map>
#include <random>
#include <thread>

#include <cstdio>
#include "base/environment.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/threads.h"

namespace recordmill {
namespace {

namespace fs = arrow::fs;
using Client = std::shared_ptr<fs::FileSystem>;
using std::chrono::milliseconds;

constexpr Limit kRetries{"RECORDMILL_REMOTE_RETRIES", 8};
/// How long a connection may take to open, or stay silent.
constexpr Limit kTimeoutSeconds{"RECORDMILL_REMOTE_TIMEOUT", 10};
/// Arrow allows an S3 client as many connections as its executor has threads.
constexpr int kMostConnections = 128;

/// Arrow holds a process-wide lock during each S3 request, and a child that inherits it locked
/// hangs. So fork() waits while one of these lives, and new ones wait for fork().
///
/// The forking thread may hold any lock of the host, such as Python's GIL. So no hook may be called
/// while a guard lives, which is why guards live only on the library's own threads.
class ForkGuard {
 public:
  ForkGuard() {
    for (++under_way; forks > 0; ++under_way) {
      --under_way;
      std::this_thread::sleep_for(milliseconds(1));
    }
  }
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard() { --under_way; }

  /// Call once Arrow has its own handlers: they then run after this one, and cannot block a
  /// request.
  static void Install() {
    [[maybe_unused]] static const int kInstalled =
        pthread_atfork(Drain, [] { --forks; }, StartChild);
    // An abandoned request must end before the client library's globals are destroyed.
    [[maybe_unused]] static const int kAtExit = std::atexit([] { AwaitRequests(); });
  }
  static bool ForkIsWaiting() { return forks > 0; }
  /// Waits for all requests to end, for a minute at most. Gives whether they have.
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
    forks = under_way = 0;
  }

  static inline std::atomic<int> under_way = 0;
  static inline std::atomic<int> forks = 0;
  static inline thread_local bool drained = true;
  static inline bool spoilt = false;
};

/// Waits before a retry, for longer the more there have been. Stops early, and gives false, once
/// `give_up` holds.
bool PauseBeforeRetry(int64_t retries, const std::function<bool()>& give_up) {
  const int64_t most = std::min<int64_t>(5000, int64_t{100} << std::min<int64_t>(retries, 6));
  // Ranks that failed together must not come back together.
  const milliseconds pause(most / 2 + std::random_device()() % (most / 2));
  const auto end = std::chrono::steady_clock::now() + pause;
  while (!give_up()) {
    if (std::chrono::steady_clock::now() >= end) return true;
    std::this_thread::sleep_for(milliseconds(5));
  }
  return false;
}

/// Waits by itself, because the client's own wait cannot be cut short.
class BackOff final : public fs::S3RetryStrategy {
 public:
  /// How often any request has stopped retrying so that a fork() could go ahead.
  static inline std::atomic<uint64_t> yields_to_fork = 0;

  bool ShouldRetry(const AWSErrorDetail& error, int64_t retries) override {
    if (!error.should_retry || static_cast<uint64_t>(retries) >= kRetries.value()) return false;
    return PauseBeforeRetry(retries, [] {
      if (!ForkGuard::ForkIsWaiting()) return IsCancelled();
      ++yields_to_fork;
      return true;
    });
  }

  int64_t CalculateDelayBeforeNextRetry(const AWSErrorDetail& /*error*/,
                                        int64_t /*retries*/) override {
    return 0;
  }
};

std::string EndpointOf(const Bucket& bucket) {
  std::string url = bucket.storage.endpoint_url;
  for (const char* name : {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}) {
    if (url.empty() && bucket.store == Bucket::Store::kS3) url = EnvironmentVariable(name);
  }
  if (url.find('@') != std::string::npos) WrongCall("endpoint_url may not hold credentials");
  if (!url.empty() && !url.starts_with("http://") && !url.starts_with("https://")) {
    WrongCall("endpoint_url must start with http:// or https://, but is '{}'", url);
  }
  return url.substr(0, url.find_last_not_of('/') + 1);
}

template <typename Options>
void SetEndpoint(Options& options, const std::string& url) {
  if (url.empty()) return;
  options.scheme = url.substr(0, url.find(':'));
  options.endpoint_override = url.substr(options.scheme.size() + 3);
}

/// Shuts the S3 library down at exit, which joins the threads that it started.
///
/// A forked child has none of those threads, and joining them there crashes or hangs. The
/// library's static destructors would join them too. So such a child ends here, with its streams
/// flushed, and skips the exit handlers that its parent had registered before the first connection.
void ShutDownS3AtExit() {
  static const pid_t kOwner = getpid();
  const auto shut_down = [](int status, void* /*unused*/) {
    if (getpid() != kOwner) {
      std::fflush(nullptr);
      _exit(status);
    }
    std::ignore = fs::EnsureS3Finalized();
  };
  [[maybe_unused]] static const int kRegistered = on_exit(shut_down, nullptr);
}

arrow::Result<Client> ConnectToS3(const Bucket& bucket, const std::string& endpoint) {
  ARROW_RETURN_NOT_OK(fs::EnsureS3Initialized());
  auto options = bucket.storage.anonymous ? fs::S3Options::Anonymous() : fs::S3Options::Defaults();
  SetEndpoint(options, endpoint);
  options.region = bucket.storage.region;
  if (options.region.empty() && endpoint.empty()) {
    ARROW_ASSIGN_OR_RAISE(options.region, fs::ResolveS3BucketRegion(bucket.name));
  }
  options.connect_timeout = options.request_timeout = static_cast<double>(kTimeoutSeconds.value());
  options.retry_strategy = std::make_shared<BackOff>();
  options.allow_delayed_open = true;  // A small file then takes one request, not three.

  // Its threads start on demand, and Arrow renews them after fork().
  static const auto* const executor =
      new std::shared_ptr(Unwrap(arrow::internal::ThreadPool::MakeEternal(kMostConnections)));
  ARROW_ASSIGN_OR_RAISE(Client client,
                        fs::S3FileSystem::Make(options, arrow::io::IOContext(executor->get())));
  // Registered last, so that it runs before the destructors of the client library's globals.
  ShutDownS3AtExit();
  return client;
}

arrow::Result<Client> ConnectToGcs(const Bucket& bucket, const std::string& endpoint) {
  auto options =
      bucket.storage.anonymous ? fs::GcsOptions::Anonymous() : fs::GcsOptions::Defaults();
  SetEndpoint(options, endpoint);
  // This client bounds its retries by time alone: a quarter of an hour, unless told.
  options.retry_limit_seconds = 3.0 * static_cast<double>(kTimeoutSeconds.value());
  return fs::GcsFileSystem::Make(options);
}

/// A server's message may quote the request.
std::string WithoutCredentials(std::string text) {
  for (const char* name : {"AWS_SESSION_TOKEN", "AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"}) {
    const std::string secret = EnvironmentVariable(name);
    if (secret.size() < 3) continue;
    for (size_t at = 0; (at = text.find(secret, at)) != std::string::npos; at += 3) {
      text.replace(at, secret.size(), "***");
    }
  }
  return text;
}

[[noreturn]] void FailFromStore(const arrow::Status& status, const std::string& url,
                                std::string_view action) {
  // Arrow gives S3's error only as text: "When reading <key>: AWS Error <CODE> during ...".
  const std::string& message = status.message();
  const size_t aws = message.rfind("AWS Error ");
  const std::string cause = aws == std::string::npos ? message : message.substr(aws + 10);
  const std::string code = cause.substr(0, cause.find(" during "));
  const int number = arrow::internal::ErrnoFromStatus(status);

  if (code == "NO_SUCH_BUCKET") Fail(Kind::kNotFound, {url}, "{}: there is no such bucket", action);
  if (number == ENOENT || code == "NO_SUCH_KEY" || code == "RESOURCE_NOT_FOUND") {
    Fail(Kind::kNotFound, {url}, "{}: there is no such object or bucket", action);
  }
  if (number == EACCES || code == "ACCESS_DENIED" || code == "INVALID_ACCESS_KEY_ID" ||
      code == "SIGNATURE_DOES_NOT_MATCH") {
    Fail(Kind::kIo, {url},
         "{}: access is denied{}; check the credentials, or set the storage option `anonymous` "
         "for a public bucket",
         action, aws == std::string::npos ? "" : " (" + code + ")");
  }
  Fail(Kind::kIo, {url}, "{}: {}", action, WithoutCredentials(cause));
}

/// Starts `requests` again whenever their retries were cut short by a fork().
arrow::Status RunAroundForks(const Requests& requests) {
  for (int64_t restarts = 0;; ++restarts) {
    const uint64_t yields_before = BackOff::yields_to_fork;
    arrow::Status status;
    {
      const ForkGuard guard;
      status = requests();
    }
    const bool yielded = BackOff::yields_to_fork != yields_before;
    if (status.ok() || !yielded || static_cast<uint64_t>(restarts) >= kRetries.value() ||
        !PauseBeforeRetry(restarts, IsCancelled)) {
      return status;
    }
  }
}

/// Runs `requests` on a new thread, while this one stays free to be interrupted.
arrow::Status RunOnOwnThread(Requests requests, OnInterrupt on_interrupt) {
  const auto stop = std::make_shared<std::atomic<bool>>(false);
  std::packaged_task<arrow::Status()> task([stop, requests = std::move(requests)] {
    const WorkerScope scope(*stop);
    return RunAroundForks(requests);
  });
  std::future<arrow::Status> status = task.get_future();
  RefreshEnvironment();
  std::thread thread(std::move(task));
  try {
    while (status.wait_for(kInterruptPeriod) != std::future_status::ready) CheckInterrupt();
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
  return status.get();
}

}  // namespace

Client ClientFor(const Bucket& bucket) {
  // Never destroyed, so that a child leaves its parent's connections alone.
  auto& clients = Immortal<std::map<std::string, Client>>();
  static BriefMutex mutex;  // Guards `clients`.
  const std::string endpoint = EndpointOf(bucket);
  const bool s3 = bucket.store == Bucket::Store::kS3;
  const std::string url = fmt::format("{}://{}", s3 ? "s3" : "gs", bucket.name);
  const std::string key =
      fmt::format("{} {} {} {} {} {}", getpid(), url, endpoint, bucket.storage.region,
                  bucket.storage.anonymous, kTimeoutSeconds.value());
  {
    const MutexLock lock(mutex);
    if (const auto found = clients.find(key); found != clients.end()) return found->second;
  }
  Client client;
  const auto connect = [&] {
    return (s3 ? ConnectToS3(bucket, endpoint) : ConnectToGcs(bucket, endpoint)).Value(&client);
  };
  Request(url, "cannot connect", connect, OnInterrupt::kWait);
  ForkGuard::Install();
  const MutexLock lock(mutex);
  return clients.try_emplace(key, client).first->second;
}

void Request(const std::string& url, std::string_view action, Requests requests,
             OnInterrupt on_interrupt) {
  CheckInterrupt();
  kRetries.value();  // A malformed setting is refused here, not inside the client.
  if (ForkGuard::Spoilt()) {
    Fail(Kind::kIo, {url}, "{}: this process was forked during a request that would not end",
         action);
  }
  const arrow::Status status = RunOnOwnThread(std::move(requests), on_interrupt);
  if (!status.ok()) FailFromStore(status, url, action);
}

}  // namespace recordmill
