#pragma once

// The format that an output's name implies, and the names of its shards.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "contracts/format.h"

namespace recordmill {

/// Returns the format called `name`. If that is empty, the path's extension decides; if there is no
/// extension either, `fallback` does. Throws an Error of kind kInvalidArgument if none fits.
const Format& OutputFormat(const std::string& path, const std::string& name,
                           const std::string& fallback = {});

/// Turns "train.tfrecord.gz" into "train-00001-of-00003.tfrecord.gz". Without a count, "-of-00003"
/// is left out.
std::string ShardPath(const std::string& path, int64_t index, std::optional<int64_t> count);

/// Whether ShardPath() could give the file name `name` for `path`, with any count or with none.
bool IsShardName(const std::string& path, const std::string& name);

/// The paths of all such shards, sorted. The folder must exist.
std::vector<std::string> ListShards(const FileSystem& store, const std::string& path);

/// Warns if any of `shards` does not belong to the set of `count` shards that was just written.
void WarnOfOtherShards(const std::string& path, const std::vector<std::string>& shards,
                       int64_t count);

}  // namespace recordmill
