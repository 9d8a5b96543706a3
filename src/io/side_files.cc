#include "io/side_files.h"

#include <algorithm>

#include "base/fail.h"
#include "io/paths.h"

namespace recordmill {

using Type = FileInfo::Type;

FileFinder::FileFinder(const FileSystem& system, std::string folder,
                       const std::vector<FileInfo>& entries)
    : system_(system), folder_(std::move(folder)) {
  Add("", entries);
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
  std::vector<FileInfo> entries = system.List(folder);
  SortNaturally(entries);
  return entries;
}

const FileInfo* FindEntry(const std::vector<FileInfo>& entries, std::string_view name, Type type) {
  const auto found = std::ranges::find_if(entries, [&](const FileInfo& entry) {
    return entry.type == type && BaseName(entry.path) == name;
  });
  return found == entries.end() ? nullptr : &*found;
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
