#pragma once

#include <optional>

#include "index/record_reading.h"
#include "index/shard_index.h"

namespace recordmill {

/// Builds a shard's index from the offsets that it stores, by the format's Locator. Returns nullopt
/// if the shard must be scanned instead: `reading` forbids this, the format has no locator for the
/// shard, the offsets are not sound, or a survey needs to see every payload.
///
/// Chunks are cut by the same rule as in a scan. They have no checksum.
std::optional<ShardIndex> LocateFrames(const Shard& shard, const RecordReading& reading);

}  // namespace recordmill
