#include "io/paths.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "base/threads.h"

namespace recordmill {
namespace {

constexpr const char* kDigits = "0123456789";
constexpr size_t kMostDigits = 7;

size_t DigitsFrom(const std::string& text, size_t at) {
  return std::min(text.find_first_not_of(kDigits, at), text.size()) - at;
}

bool Matches(const std::string& pattern, const std::string& path) {
  return fnmatch(pattern.c_str(), BaseName(path).c_str(), FNM_PERIOD) == 0;
}

void AddFoldersBelow(const FileSystem& system, const FileInfo& folder, std::vector<FileInfo>& out,
                     std::set<std::string>& seen) {
  // Links can form loops.
  if (!seen.insert(system.Canonical(folder.path)).second) return;
  out.push_back(folder);
  for (const FileInfo& entry : system.List(folder.path)) {
    if (entry.type == FileInfo::Type::kFolder && Matches("*", entry.path)) {
      AddFoldersBelow(system, entry, out, seen);
    }
  }
}

std::vector<FileInfo> Expand(const FileSystem& system, const std::string& pattern) {
  const std::string parent = FolderOf(pattern);
  const std::string name = BaseName(pattern);
  std::vector<FileInfo> folders;
  if (const std::optional<FileInfo> literal = system.Stat(parent)) {
    folders.push_back(*literal);
  } else if (IsGlob(parent)) {
    folders = Expand(system, parent);
  }
  std::vector<FileInfo> found;
  std::set<std::string> seen;
  for (const FileInfo& folder : folders) {
    if (folder.type != FileInfo::Type::kFolder) continue;
    if (name.empty()) {
      found.push_back(folder);
    } else if (name == "**") {
      AddFoldersBelow(system, folder, found, seen);
    } else {
      for (FileInfo& entry : system.List(folder.path)) {
        if (Matches(name, entry.path)) found.push_back(std::move(entry));
      }
    }
  }
  SortNaturally(found);
  return found;
}

std::vector<FileInfo> LookUpEachShard(const FileSystem& system, const ShardName& set) {
  // Some writers count from 1, so the number after the last is tried too if there is no shard 0.
  std::vector<std::optional<FileInfo>> found(set.count);
  ParallelFor(set.count, kRemoteThreads, [&](size_t i) { found[i] = system.Stat(set.Path(i)); });
  if (!found[0]) found.push_back(system.Stat(set.Path(set.count)));
  std::vector<FileInfo> files;
  for (std::optional<FileInfo>& shard : found) {
    if (shard) files.push_back(*std::move(shard));
  }
  return files;
}

}  // namespace

std::optional<ShardName> ShardName::Parse(const std::string& path) {
  const size_t of = path.rfind("-of-");
  if (of == std::string::npos || of == 0 || path.find('/', of) != std::string::npos) return {};
  const size_t start = path.find_last_not_of(kDigits, of - 1) + 1;
  const size_t width = of - start;
  if (width == 0 || width > kMostDigits || DigitsFrom(path, of + 4) != width) return {};
  return ShardName{path.substr(0, start), path.substr(of + 4 + width),
                   std::stoull(path.substr(start, width)), std::stoull(path.substr(of + 4, width)),
                   width};
}

std::optional<ShardName> ShardName::ParseSet(const std::string& path) {
  const size_t at = path.rfind('@');
  if (at == std::string::npos || path.find('/', at) != std::string::npos) return {};
  const size_t digits = DigitsFrom(path, at + 1);
  if (digits == 0 || digits > kMostDigits) return {};
  const uint64_t count = std::stoull(path.substr(at + 1, digits));
  if (count == 0) return {};
  return ShardName{path.substr(0, at) + "-", path.substr(at + 1 + digits), 0, count,
                   std::max<size_t>(5, std::to_string(count).size())};
}

std::string ShardName::Path(uint64_t shard) const {
  return fmt::format("{}{:0{}}-of-{:0{}}{}", prefix, shard, width, count, width, suffix);
}

bool IsGlob(const std::string& path) { return path.find_first_of("*?[") != std::string::npos; }

std::vector<FileInfo> Glob(const FileSystem& system, const std::string& pattern) {
  return Expand(system, BaseName(pattern) == "**" ? pattern + "/*" : pattern);
}

std::vector<FileInfo> ListSet(const FileSystem& system, const ShardName& set) {
  const std::string first = set.Path(0);
  if (!system.lists_every_folder()) return LookUpEachShard(system, set);
  std::vector<FileInfo> files;
  if (system.Stat(FolderOf(first))) files = system.List(FolderOf(first));
  std::erase_if(files, [&](const FileInfo& file) {
    const std::optional<ShardName> name = ShardName::Parse(file.path);
    return !name || BaseName(name->Path(0)) != BaseName(first);
  });
  SortNaturally(files);
  return files;
}

void SortNaturally(std::vector<FileInfo>& files) {
  std::ranges::sort(files, NaturalLess, &FileInfo::path);
}

std::string MissingShards(const std::vector<FileInfo>& files, const std::string& pattern) {
  std::map<std::string, std::pair<ShardName, std::set<uint64_t>>> sets;
  for (const FileInfo& file : files) {
    if (const std::optional<ShardName> name = ShardName::Parse(file.path)) {
      sets.try_emplace(name->Path(0), *name, std::set<uint64_t>())
          .first->second.second.insert(name->index);
    }
  }
  std::vector<std::string> missing;
  for (const auto& [first, set] : sets) {
    const auto& [name, present] = set;
    // Some writers count from 1.
    const uint64_t from = !present.contains(0) && present.contains(name.count) ? 1 : 0;
    for (uint64_t shard = from; shard < from + name.count; ++shard) {
      if (!present.contains(shard) && Matches(pattern, name.Path(shard))) {
        missing.push_back(BaseName(name.Path(shard)));
      }
    }
  }
  if (missing.empty()) return {};
  return fmt::format(
      "{} missing: {}",
      missing.size() == 1 ? "a shard is" : fmt::format("{} shards are", missing.size()),
      ListNames(missing, 10));
}

}  // namespace recordmill
