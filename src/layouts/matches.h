#pragma once

#include <string>
#include <vector>

#include "contracts/format.h"

namespace recordmill {

/// What a pattern matched, sorted by how it will be treated.
struct PatternMatches {
  std::vector<FileInfo> files;       ///< Empty if none of them is a record file, and folders are.
  std::vector<std::string> folders;  ///< Each is a source of its own.
  std::vector<std::string> left_out;
  std::vector<FileInfo> side_files;
};

/// If the pattern matched only folders, each is a source. If it matched files too, a folder counts
/// only if nothing inside it was matched, and it follows a convention of the files' format, as a
/// run among event files does.
PatternMatches SortMatches(const FileSystem& system, std::vector<FileInfo> found,
                           const OpenOptions& options);

}  // namespace recordmill
