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

FileFinder::FileFinder(const Folder& folder) : system_(folder.system), folder_(folder.path) {
  Add("", folder.entries);
}

const FileInfo* FileFinder::Find(const std::string& name) {
  const std::string subfolder = name.substr(0, name.rfind('/') + 1);
  if (!listed_.contains(subfolder)) Add(subfolder, ListIfPresent(system_, FolderOf(PathOf(name))));
  const auto found = files_.find(name);
  return found == files_.end() ? nullptr : &found->second;
}

void FileFinder::Add(const std::string& subfolder, const std::vector<FileInfo>& entries) {
  listed_.insert(subfolder);
  for (const FileInfo& entry : entries) {
    if (entry.type == Type::kFile) files_.emplace(subfolder + BaseName(entry.path), entry);
  }
}

bool StaysInside(const std::string& relative) {
  const std::string fenced = "/" + relative + "/";
  return !fenced.starts_with("//") && fenced.find("/../") == std::string::npos &&
         relative.find(":/") == std::string::npos && relative.find('\0') == std::string::npos;
}

std::vector<FileInfo> ListIfPresent(const FileSystem& system, const std::string& folder) {
  const std::optional<FileInfo> info = system.Stat(folder);
  if (!info || info->type != Type::kFolder) return {};
  return ListFolder(system, folder).entries;
}

const FileInfo* FindEntry(const std::vector<FileInfo>& entries, std::string_view name, Type type) {
  const auto found = std::ranges::find_if(entries, [&](const FileInfo& entry) {
    return entry.type == type && BaseName(entry.path) == name;
  });
  return found == entries.end() ? nullptr : &*found;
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

std::string ReadSideFile(const FileSystem& system, const FileInfo& file) {
  constexpr uint64_t kMostBytes = kGiB;
  if (file.size > kMostBytes) {
    Fail(Kind::kLimit, {file.path}, "{} is too large for a file of metadata",
         HumanBytes(file.size));
  }
  std::string text = ReadHead(*system.Open(file, false), file.size);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

std::string PathInside(const std::string& folder, const std::string& relative,
                       const std::string& named_in) {
  if (!StaysInside(relative)) {
    Fail(Kind::kUnsupported, {named_in}, "it names '{}', which is not inside the folder", relative);
  }
  return JoinPath(folder, relative.starts_with("./") ? relative.substr(2) : relative);
}

}  // namespace recordmill
