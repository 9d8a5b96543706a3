#pragma once

#include <span>

#include "contracts/layout.h"
#include "recordmill/parts.h"

namespace recordmill {

/// Throws for a part that does not exist.
void CheckPart(const Part& part);

/// Returns the consecutive shards that belong to a part. Each shard belongs to exactly one part,
/// and the parts hold about equal numbers of bytes.
std::span<const Shard> ShardsOfPart(std::span<const Shard> shards, const Part& part);

}  // namespace recordmill
