#pragma once

// Which files a folder or a pattern stands for, where no metadata lists them one by one.

#include <optional>
#include <string>
#include <vector>

#include "formats/registry.h"

namespace recordmill {

/// Files that may be data, and may not all be.
struct FoundFiles {
  std::vector<FileInfo> files{};
  /// Partitions and splits are named by the paths below this folder.
  std::string base{};
  /// A shard of a `-of-N` set that matches this must be among the files.
  std::string pattern = "*";
  std::vector<FileInfo> unread_folders{};
  /// The splits that metadata says they are made of. Empty where only their names can tell.
  std::vector<std::string> splits{};
};

/// The first Precedence of the record files directly among `entries`; nullopt if there are none.
std::optional<Precedence> BestPrecedence(const FileSystem& system,
                                         const std::vector<FileInfo>& entries);

/// A folder's own files. If it has no data of its own: those of a Hub repository, of `key=value`
/// folders, or of an Iceberg or Hudi table. With `options.split`, those of that split.
FoundFiles FindFolderFiles(const FileSystem& system, const std::string& folder,
                           const std::vector<FileInfo>& entries, const OpenOptions& options);

/// The folder that a pattern's wildcards start below.
std::string BaseOfPattern(const FileSystem& system, const std::string& pattern);

/// What a pattern matches, without what lies in hidden folders that it does not ask for by name.
std::vector<FileInfo> VisibleMatches(const FileSystem& system, const std::string& pattern);

/// Narrows `found` to the split that `options` name, by the names of its files.
void KeepSplit(FoundFiles& found, const OpenOptions& options);

}  // namespace recordmill
