#pragma once

#include <memory>

#include "io/file.h"

namespace recordmill {

/// The local disk. Its files share at most 64 open descriptors.
std::shared_ptr<const FileSystem> LocalFileSystem(const StorageOptions& storage);

/// What to give the operating system for a local `path`, which is how messages name the file.
std::string SystemPath(const std::string& path, const StorageOptions& storage);

}  // namespace recordmill
