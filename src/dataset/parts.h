#pragma once

#include <span>

#include "contracts/layout.h"
#include "recordmill/parts.h"

namespace recordmill {

/// Throws for a part that does not exist.
void CheckPart(const Part& part);

/// A run of the shards. The parts cover them all once, and hold about equal numbers of bytes.
std::span<const Shard> ShardsOfPart(std::span<const Shard> shards, const Part& part);

}  // namespace recordmill
