#include "layouts/omissions.h"

#include <arrow/buffer.h>

#include <array>
#include <deque>
#include <map>
#include <set>

#include "base/checksum.h"
#include "base/fail.h"
#include "formats/registry.h"
#include "layouts/foreign.h"
#include "layouts/hive.h"
#include "layouts/leftovers.h"
#include "layouts/listing.h"

namespace recordmill {
namespace {

/// Of a file's start, middle and end.
uint64_t HashSamples(const File& file) {
  const uint64_t size = std::min(file.size(), 64 * kKiB);
  uint64_t hash = 0;
  for (const uint64_t offset :
       std::set{uint64_t{0}, (file.size() - size) / 2, file.size() - size}) {
    hash = HashCombine(hash, Crc32c(file.Read(offset, size)->span_as<uint8_t>()));
  }
  return hash;
}

bool WarnOfLinks(std::span<const Shard> shards) {
  // A local file's version has its inode. An object's need not tell it from another.
  std::map<std::string, const Shard*> by_version;
  for (const Shard& shard : shards) {
    if (shard.file->remote() || shard.file->size() == 0) continue;
    const auto [known, fresh] = by_version.emplace(shard.file->info().version, &shard);
    if (fresh) continue;
    Warn(fmt::format("{} and {} are the same file, so its rows come twice; choose with a pattern",
                     known->second->path, shard.path));
    return true;
  }
  return false;
}

/// Shards of one set may well be equal, as empty ones are; a copy has a name of another pattern.
void WarnOfCopies(std::span<const Shard> shards) {
  std::map<std::pair<std::string, uint64_t>, std::vector<const Shard*>> by_place_and_size;
  for (const Shard& shard : shards) {
    if (shard.file->size() == 0) continue;
    by_place_and_size[{FolderOf(shard.path), shard.file->size()}].push_back(&shard);
  }
  size_t reads_left = 64;
  for (const auto& [key, alike] : by_place_and_size) {
    const std::string pattern = NamePattern(alike[0]->path);
    const auto in_set = [&](const Shard* shard) { return NamePattern(shard->path) == pattern; };
    if (alike.size() > reads_left || std::ranges::all_of(alike, in_set)) continue;
    reads_left -= alike.size();
    std::map<uint64_t, const Shard*> by_content;
    for (const Shard* shard : alike) {
      const Shard* first = by_content.emplace(HashSamples(*shard->file), shard).first->second;
      if (NamePattern(first->path) == NamePattern(shard->path)) continue;
      return Warn(fmt::format(
          "{} seems to be a copy of {}, so its rows may come twice; choose with a pattern",
          shard->path, first->path));
    }
  }
}

}  // namespace

void WarnOfDataBelow(const FileSystem& system, const std::string& source,
                     const std::vector<FileInfo>& folders, const Format& format,
                     std::span<const Shard> shards) {
  std::set<std::string> patterns;
  for (const Shard& shard : shards) patterns.insert(NamePattern(shard.path));
  const auto is_data = [&](const FileInfo& entry) {
    return entry.type == FileInfo::Type::kFile &&
           (patterns.contains(NamePattern(entry.path)) ||
            (FormatByExtension(entry.path) == &format && !IsSideFile(entry.path)));
  };
  constexpr int kMostListings = 32;
  std::deque<FileInfo> queue(folders.begin(), folders.end());
  std::vector<std::string> unread;
  for (int listed = 0; listed < kMostListings && !queue.empty(); ++listed) {
    const std::string folder = queue.front().path;
    queue.pop_front();
    std::vector<FileInfo> entries;
    try {
      entries = system.List(folder);
    } catch (const Error&) {
      continue;  // Nothing that was asked for is in it.
    }
    if (std::ranges::any_of(entries, is_data)) {
      unread.push_back(folder);
    } else {
      // Depth first, since the data of many partitions lies only at the bottom.
      for (const FileInfo& inner : VisibleFolders(entries)) queue.push_front(inner);
    }
  }
  if (unread.empty()) return;
  Warn(fmt::format("{}: the data in the folders below is left out, such as in {}; {} reads it too",
                   source, ListNames(unread, 5), JoinPath(source, "**")));
}

void WarnOfSplits(const std::string& source, const std::vector<std::string>& splits) {
  if (splits.size() < 2) return;
  Warn(fmt::format("{}: the splits {} are read as one data set; choose one, as in split=\"{}\"",
                   source, ListNames(splits), splits[0]));
}

void WarnOfTablesAround(const FileSystem& system, const std::string& base,
                        std::span<const Shard> shards) {
  // A table's folder is the first above its files that is no partition.
  constexpr size_t kMostListings = 4;
  std::set<std::string> folders{base};
  for (const Shard& shard : shards) {
    std::string folder = FolderOf(shard.path);
    while (IsPartitionFolder(folder)) folder = FolderOf(folder);
    if (folders.size() < kMostListings) folders.insert(folder);
  }
  for (const std::string& folder : folders) {
    try {
      const std::string kind = TableKindOf(system, folder, system.List(folder));
      if (!kind.empty()) return WarnOfUnreadLog(folder, kind);
    } catch (const Error&) {
      continue;  // What lies above the files may not be ours to read.
    }
  }
}

void WarnOfRepeats(std::span<const Shard> shards) {
  // In natural order a file comes right before its compressed copy.
  const auto twin = std::ranges::adjacent_find(shards, [](const Shard& a, const Shard& b) {
    return std::ranges::any_of(std::array{".gz", ".zst", ".zstd", ".br", ".bz2", ".snappy"},
                               [&](const char* ending) { return a.path + ending == b.path; });
  });
  if (twin != shards.end()) {
    Warn(fmt::format("both {} and {} are read; if one is a copy, choose with a pattern", twin->path,
                     std::next(twin)->path));
  }
  const auto is_step = [](const Shard& shard) { return IsCachedStep(BaseName(shard.path)); };
  if (shards.size() > 1 && std::ranges::all_of(shards, is_step)) {
    Warn(fmt::format(
        "{} and {} may be the results of different steps of `datasets`, not shards of one; open "
        "the one that you mean",
        shards[0].path, shards[1].path));
  }
  if (!WarnOfLinks(shards)) WarnOfCopies(shards);
}

}  // namespace recordmill
