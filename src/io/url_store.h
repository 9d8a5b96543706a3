#pragma once

#include <memory>
#include <string>

#include "io/file.h"

namespace recordmill {

/// Returns the file system for a URL that a UrlClient serves. Throws kUnsupported if there is no
/// such client, and kInvalidArgument if the URL holds a password.
std::shared_ptr<const FileSystem> UrlStoreFor(const std::string& url,
                                              const StorageOptions& storage);

}  // namespace recordmill
