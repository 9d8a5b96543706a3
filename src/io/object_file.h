#pragma once

#include <arrow/filesystem/type_fwd.h>

#include <memory>
#include <optional>
#include <string>

#include "io/file.h"
#include "io/store_client.h"

namespace recordmill {

/// Returns "bucket/key", which is how Arrow names the object at `url`.
std::string ArrowPathOf(const std::string& url);

/// Converts Arrow's description of the object or folder at `url`.
FileInfo ObjectInfo(std::string url, const arrow::fs::FileInfo& info);

/// Looks up one object or folder. Returns nullopt if Arrow finds neither.
std::optional<FileInfo> StatObject(const Bucket& bucket, const std::string& url);

/// Opens an object for reading. It makes no request.
std::shared_ptr<const File> OpenObject(const Bucket& bucket, const FileInfo& info);

}  // namespace recordmill
