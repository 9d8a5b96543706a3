#pragma once

#include <span>
#include <string>
#include <vector>

#include "index/record_reading.h"
#include "index/shard_index.h"

namespace recordmill {

/// Returns each shard's index: from the offsets that the shard stores, from the cache, or else by
/// scanning it and caching the result. If scanning would download more than a limit, it refuses,
/// and names the command that indexes `sources` in parts. With no `sources` there is no limit.
std::vector<ShardIndex> IndexShards(std::span<const Shard> shards, const RecordReading& reading,
                                    const std::vector<std::string>& sources);

/// Makes sure that no shard in `share`, which is a part of `all`, will have to be scanned again, or
/// throws. Returns how many rows the share has.
int64_t StoreIndexes(std::span<const Shard> share, std::span<const Shard> all,
                     const RecordReading& reading, SkipLog& skip_log);

}  // namespace recordmill
