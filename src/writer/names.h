#pragma once

// What an output's name says, and the names of its shards.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "contracts/format.h"

namespace recordmill {

/// The format called `name` or, if that is empty, the one that the path's extension stands for.
/// A path with no extension gives `fallback`. Throws kInvalidArgument.
const Format& OutputFormat(const std::string& path, const std::string& name,
                           const std::string& fallback = {});

/// "train-00001-of-00003.tfrecord.gz" for "train.tfrecord.gz". With no count, "train-00001...".
std::string ShardPath(const std::string& path, int64_t index, std::optional<int64_t> count);

/// Whether `name`, in the folder of `path`, is one of its shards under any count or none.
bool IsShardName(const std::string& path, const std::string& name);

/// The paths of all such shards, sorted. The folder must exist.
std::vector<std::string> ListShards(const FileSystem& store, const std::string& path);

/// Warns of those of `shards` that are not of a set of `count`.
void WarnOfOtherShards(const std::string& path, const std::vector<std::string>& shards,
                       int64_t count);

}  // namespace recordmill
