#include "layouts/listing.h"

#include <set>

#include "base/fail.h"
#include "io/paths.h"
#include "layouts/leftovers.h"

namespace recordmill {

using Type = FileInfo::Type;

Folder ListFolder(const FileSystem& system, const std::string& path) {
  Folder folder{system, path, system.List(path)};
  SortNaturally(folder.entries);
  return folder;
}

bool IsHiddenFolder(const std::string& path) {
  const std::string name = BaseName(path);
  if (name.starts_with('.')) return true;
  // A partition's value may be anything.
  if (name.find('=') != std::string::npos) return false;
  return name.starts_with('_') || HasLeftoverEnding(name);
}

std::vector<FileInfo> VisibleFolders(const std::vector<FileInfo>& entries) {
  std::vector<FileInfo> folders;
  for (const FileInfo& entry : entries) {
    if (entry.type == Type::kFolder && !IsHiddenFolder(entry.path)) folders.push_back(entry);
  }
  return folders;
}

std::vector<FileInfo> FilesBelow(const FileSystem& system, const std::vector<FileInfo>& entries) {
  std::vector<FileInfo> files;
  std::set<std::string> seen;  // Links can form loops.
  if (!entries.empty()) seen.insert(system.Canonical(FolderOf(entries[0].path)));
  for (std::vector<FileInfo> level = entries; !level.empty();) {
    std::vector<FileInfo> next;
    for (const FileInfo& folder : VisibleFolders(level)) {
      CheckInterrupt();
      if (!seen.insert(system.Canonical(folder.path)).second) continue;
      std::ranges::move(system.List(folder.path), std::back_inserter(next));
    }
    std::ranges::copy_if(level, std::back_inserter(files),
                         [](const FileInfo& entry) { return entry.type == Type::kFile; });
    SortNaturally(next);
    level = std::move(next);
  }
  SortNaturally(files);
  return files;
}

std::string RelativePath(const std::string& path, const std::string& base) {
  if (!path.starts_with(base)) return BaseName(path);
  return path.substr(std::min(path.find_first_not_of('/', base.size()), path.size()));
}

}  // namespace recordmill
