#pragma once

// Which files a folder or a pattern stands for, where no metadata lists them one by one.

#include <optional>
#include <string>
#include <vector>

#include "formats/registry.h"

namespace recordmill {

/// Candidates for shards. Some may turn out to be notes, leftovers or strays.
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

/// Returns the highest precedence of any record file directly among `entries`, or nullopt if there
/// is none.
std::optional<Precedence> BestPrecedence(const FileSystem& system,
                                         const std::vector<FileInfo>& entries);

/// Returns a folder's own files. If it has no data of its own, returns those of a Hub repository,
/// of its `key=value` folders, or of an Iceberg or Hudi table. With `options.split`, returns only
/// the files of that split.
FoundFiles FindFolderFiles(const FileSystem& system, const std::string& folder,
                           const std::vector<FileInfo>& entries, const OpenOptions& options);

/// Returns the folder that a pattern's wildcards start below.
std::string BaseOfPattern(const FileSystem& system, const std::string& pattern);

/// Returns what a pattern matches, without what lies in hidden folders that it does not ask for by
/// name.
std::vector<FileInfo> VisibleMatches(const FileSystem& system, const std::string& pattern);

/// Narrows `found` to the split that `options` name, by the names of its files.
void KeepSplit(FoundFiles& found, const OpenOptions& options);

}  // namespace recordmill
