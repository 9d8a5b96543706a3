#pragma once

#include <memory>

#include "io/file.h"

namespace recordmill {

/// Returns the local disk. All its files together keep at most 64 descriptors open.
std::shared_ptr<const FileSystem> LocalFileSystem(const StorageOptions& storage);

/// Resolves a local `path` against the working folder in `storage`. Give the result to the
/// operating system, and keep `path` for messages.
std::string SystemPath(const std::string& path, const StorageOptions& storage);

}  // namespace recordmill
