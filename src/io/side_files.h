#pragma once

// Finding and reading the files of metadata that lie beside data.

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"

namespace recordmill {

/// Finds the files that metadata names within a folder. It lists each subfolder once, when that is
/// first needed, which in a bucket costs far less than a request per file.
class FileFinder {
 public:
  /// `entries` is the listing of `folder` itself. `system` outlives the finder.
  FileFinder(const FileSystem& system, std::string folder, const std::vector<FileInfo>& entries);

  const FileSystem& system() const { return system_; }
  std::string PathOf(const std::string& name) const { return JoinPath(folder_, name); }
  /// Returns the file at a path relative to the folder, or null.
  const FileInfo* Find(const std::string& name);
  /// All files that have been listed so far, by relative path.
  const std::map<std::string, FileInfo>& files() const { return files_; }

 private:
  void Add(const std::string& subfolder, const std::vector<FileInfo>& entries);

  const FileSystem& system_;
  std::string folder_;
  std::set<std::string> listed_;  // Subfolders, each with its final slash. "" is the folder itself.
  std::map<std::string, FileInfo> files_;
};

/// Whether a path that metadata gives stays within the folder that it is relative to.
bool StaysInside(const std::string& relative);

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
