#pragma once

#include <memory>
#include <string>

#include "io/file.h"

namespace recordmill {

/// The bucket of an s3:// or gs:// URL. Throws kUnsupported for any other kind of URL.
std::shared_ptr<const FileSystem> ObjectStoreFor(const std::string& url,
                                                 const StorageOptions& storage);

}  // namespace recordmill
