#pragma once

// Finding and reading the files of metadata that lie beside data.

#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"

namespace recordmill {

/// Returns a folder's entries in natural order, or none if it does not exist.
std::vector<FileInfo> ListIfPresent(const FileSystem& system, const std::string& folder);

/// The entry of that name and type, or null.
const FileInfo* FindEntry(const std::vector<FileInfo>& entries, std::string_view name,
                          FileInfo::Type type = FileInfo::Type::kFile);

/// Reads a whole metadata file, without a byte order mark. Throws if it is too large for metadata.
std::string ReadSideFile(const FileSystem& system, const FileInfo& file);

/// Joins `folder` and a path that the side file `named_in` gives. Throws if the path leads out of
/// the folder.
std::string PathInside(const std::string& folder, const std::string& relative,
                       const std::string& named_in);

}  // namespace recordmill
