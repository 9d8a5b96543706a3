#pragma once

#include <span>
#include <string>
#include <vector>

#include "contracts/format.h"
#include "index/shard_index.h"

namespace recordmill {

/// Each shard's index, from the cache or else built on all cores and stored. Refuses to download
/// more than a limit for that, and names the command for `sources` instead; a caller whose job is
/// to read everything gives none.
std::vector<ShardIndex> IndexShards(std::span<const Shard> shards, const RecordFormat& format,
                                    const OpenOptions& options,
                                    const std::vector<std::string>& sources);

/// Sees that the cache holds the index of each shard in `share`, a part of `all`, or throws.
/// Gives the share's rows.
int64_t StoreIndexes(std::span<const Shard> share, std::span<const Shard> all,
                     const RecordFormat& format, const OpenOptions& options, SkipLog& skip_log);

}  // namespace recordmill
