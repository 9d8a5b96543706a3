#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/file.h"

namespace recordmill {

/// `prefix-00003-of-00008suffix`.
struct ShardName {
  std::string prefix;
  std::string suffix;
  uint64_t index = 0;
  uint64_t count = 0;
  size_t width = 5;

  static std::optional<ShardName> Parse(const std::string& path);
  /// `prefix@8suffix`, as its first shard.
  static std::optional<ShardName> ParseSet(const std::string& path);
  std::string Path(uint64_t shard) const;
};

bool IsGlob(const std::string& path);

/// What `*`, `?`, `[...]` and `**` match, in natural order. A part of the pattern that names an
/// existing folder is taken literally.
std::vector<FileInfo> Glob(const FileSystem& system, const std::string& pattern);

/// Those shards of a `prefix@8suffix` set that exist, in order.
std::vector<FileInfo> ListSet(const FileSystem& system, const ShardName& set);

void SortNaturally(std::vector<FileInfo>& files);

/// Names, in a message, the shards that the `-of-N` sets among `files` lack; empty if none. A shard
/// that `pattern` would not match was left out on purpose.
std::string MissingShards(const std::vector<FileInfo>& files, const std::string& pattern = "*");

}  // namespace recordmill
