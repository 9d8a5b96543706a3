#pragma once

#include <memory>
#include <string>

#include "io/file.h"

namespace recordmill {

/// Returns the bucket of an s3:// or gs:// URL. Throws kInvalidArgument if the URL is malformed.
std::shared_ptr<const FileSystem> ObjectStoreFor(const std::string& url,
                                                 const StorageOptions& storage);

}  // namespace recordmill
