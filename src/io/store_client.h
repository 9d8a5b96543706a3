#pragma once

#include <arrow/filesystem/type_fwd.h>
#include <arrow/status.h>

#include <functional>
#include <memory>
#include <string>

#include "recordmill/options.h"

namespace recordmill {

/// A bucket and the way to reach it.
struct Bucket {
  enum class Store { kS3, kGcs };

  Store store = Store::kS3;
  std::string name{};
  StorageOptions storage{};
};

/// Arrow's client for a bucket, shared by this process. Ask anew for each request: after fork()
/// the answer is another client, since the inherited one shares its connections with the parent.
std::shared_ptr<arrow::fs::FileSystem> ClientFor(const Bucket& bucket);

/// Calls to such a client. They run on another thread, and may be started again from the first.
using Requests = std::function<arrow::Status()>;

/// What becomes of a request that is on the wire when its caller is interrupted.
enum class OnInterrupt {
  kAbandon,  ///< It ends by itself later, so the function must own everything that it uses.
  kWait,     ///< The interrupt is thrown once the request has been answered or has timed out.
};

/// Runs requests, retrying transient failures. An interrupt ends the retries and is thrown from
/// here. A failure is thrown as an Error about `url` that holds no credentials; `action` reads like
/// "cannot read".
void Request(const std::string& url, std::string_view action, Requests requests,
             OnInterrupt on_interrupt = OnInterrupt::kAbandon);

}  // namespace recordmill
