#include "io/store_client.h"

#include <arrow/filesystem/gcsfs.h>
#include <arrow/filesystem/s3fs.h>
#include <arrow/util/thread_pool.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>

#include "base/environment.h"
#include "base/mutex.h"
#include "base/status.h"
#include "base/threads.h"
#include "io/retry.h"
#include "io/route.h"
#include "io/store_request.h"

namespace recordmill {
namespace {

namespace fs = arrow::fs;
using Client = std::shared_ptr<fs::FileSystem>;

/// Arrow allows an S3 client as many connections as its executor has threads.
constexpr int kMostConnections = 128;

/// They are never destroyed, so that a forked child leaves its parent's connections alone.
struct Clients {
  BriefMutex mutex;
  std::map<std::string, Client> by_settings GUARDED_BY(mutex);
};

/// An address of the bucket at AWS, which is exact enough to be matched against `no_proxy`.
std::string AwsAddressOf(const Bucket& bucket) {
  std::string region = bucket.storage.region;
  for (const char* name : {"AWS_REGION", "AWS_DEFAULT_REGION"}) {
    if (region.empty()) region = EnvironmentVariable(name);
  }
  return fmt::format("https://{}.s3.{}amazonaws.com", bucket.name,
                     region.empty() ? "" : region + ".");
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

arrow::Result<Client> ConnectToS3(const Bucket& bucket, const std::string& endpoint,
                                  const Route& route) {
  ARROW_RETURN_NOT_OK(fs::EnsureS3Initialized());
  auto options = bucket.storage.anonymous ? fs::S3Options::Anonymous() : fs::S3Options::Defaults();
  SetEndpoint(options, endpoint);
  options.tls_ca_file_path = route.ca_file;
  options.tls_ca_dir_path = route.ca_folder;
  if (!route.proxy.empty()) {
    // Arrow's own message would quote the address, with any password in it.
    const auto proxy = fs::S3ProxyOptions::FromUri(route.proxy);
    if (!proxy.ok()) return arrow::Status::Invalid("the proxy's address is not a URL");
    options.proxy_options = *proxy;
    if (proxy->port < 0) options.proxy_options.port = proxy->scheme == "https" ? 443 : 80;
  }
  options.region = bucket.storage.region;
  // Arrow's look-up of the region uses neither the proxy nor our certificates. Where they stand in
  // its way, the region of the AWS configuration applies.
  if (options.region.empty() && endpoint.empty() && route.proxy.empty()) {
    const arrow::Status found = fs::ResolveS3BucketRegion(bucket.name).Value(&options.region);
    if (!found.ok() && route.ca_file.empty()) return found;
  }
  options.connect_timeout = static_cast<double>(kRemoteTimeout.value());
  options.request_timeout = options.connect_timeout;
  options.retry_strategy = MakeS3RetryStrategy();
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
  options.retry_limit_seconds = 3.0 * static_cast<double>(kRemoteTimeout.value());
  return fs::GcsFileSystem::Make(options);
}

}  // namespace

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

Client ClientFor(const Bucket& bucket) {
  const bool s3 = bucket.store == Bucket::Store::kS3;
  const std::string url = fmt::format("{}://{}", s3 ? "s3" : "gs", bucket.name);
  const std::string endpoint = EndpointOf(bucket);
  // The GCS client takes no such settings. Its libcurl reads the proxy variables by itself.
  const Route route = s3 ? RouteTo(endpoint.empty() ? AwsAddressOf(bucket) : endpoint) : Route();
  const std::string settings =
      fmt::format("{} {} {} {} {} {} {} {} {}", getpid(), url, endpoint, bucket.storage.region,
                  bucket.storage.anonymous, kRemoteTimeout.value(), route.proxy, route.ca_file,
                  route.ca_folder);

  auto& clients = Immortal<Clients>();
  {
    const MutexLock lock(clients.mutex);
    const auto found = clients.by_settings.find(settings);
    if (found != clients.by_settings.end()) return found->second;
  }
  Client client;
  const auto connect = [&] {
    const auto made = s3 ? ConnectToS3(bucket, endpoint, route) : ConnectToGcs(bucket, endpoint);
    if (made.ok()) client = *made;
    return made.status();
  };
  Request(url, "cannot connect", connect, OnInterrupt::kWait);
  GuardForkAndExit();
  const MutexLock lock(clients.mutex);
  return clients.by_settings.try_emplace(settings, client).first->second;
}

}  // namespace recordmill
