#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/file.h"

namespace recordmill {

/// The parts of a name such as `prefix-00003-of-00008suffix`.
struct ShardName {
  std::string prefix;
  std::string suffix;
  uint64_t index = 0;
  uint64_t count = 0;
  size_t width = 5;  ///< The number of digits in each of the two numbers.

  static std::optional<ShardName> Parse(const std::string& path);
  /// Parses the name of a whole set, `prefix@8suffix`, and returns its first shard.
  static std::optional<ShardName> ParseSet(const std::string& path);
  /// The path of another shard of the same set.
  std::string Path(uint64_t shard) const;
};

bool IsGlob(const std::string& path);

/// Returns what a pattern with `*`, `?`, `[...]` or `**` matches, in natural order. A part of the
/// pattern that names an existing folder is taken literally.
std::vector<FileInfo> Glob(const FileSystem& system, const std::string& pattern);

/// Returns the shards of a set that exist, in order.
std::vector<FileInfo> ListSet(const FileSystem& system, const ShardName& set);

/// Sorts by path, with runs of digits compared by value.
void SortNaturally(std::vector<FileInfo>& files);

/// Returns a message that names the shards missing from the `-of-N` sets among `files`, or "" if
/// none is missing. A shard that `pattern` would not match does not count: the user left it out.
std::string MissingShards(const std::vector<FileInfo>& files, const std::string& pattern = "*");

}  // namespace recordmill
