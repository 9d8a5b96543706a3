#pragma once

// Formats and kinds of table that are not read, so that messages can name them.

#include <string>
#include <vector>

#include "io/file.h"

namespace recordmill {

/// Throws kUnsupported, naming the format, if a file that starts with `head` is in a common one
/// that is not read. `whole` says that there is no more. Call it only if no format is sure of it.
void RefuseForeignFile(const std::string& path, std::string_view head, bool whole);

/// The same for a folder that is a Lance data set or a Zarr store.
void RefuseForeignFolder(const std::string& folder, const std::vector<FileInfo>& entries);

/// Returns "Delta", "Hudi" or "Iceberg" if a log in this folder, or beside it, says which of its
/// files are current; otherwise "".
std::string TableKindOf(const FileSystem& system, const std::string& folder,
                        const std::vector<FileInfo>& entries);

/// Warns that the files of such a table are read without its log.
void WarnOfUnreadLog(const std::string& folder, const std::string& kind);

}  // namespace recordmill
