#pragma once

#include <arrow/filesystem/type_fwd.h>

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

/// Returns the server's URL from the options or the environment, or "" for the provider's own.
std::string EndpointOf(const Bucket& bucket);

/// Returns Arrow's client for a bucket, which the whole process shares. Call this anew for each
/// request: a forked child gets a new client, because the inherited one shares its connections with
/// the parent. Use the client only through io/store_request.h.
std::shared_ptr<arrow::fs::FileSystem> ClientFor(const Bucket& bucket);

}  // namespace recordmill
