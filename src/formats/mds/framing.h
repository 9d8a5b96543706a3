#pragma once

#include <memory>

#include "contracts/framing.h"
#include "contracts/locator.h"
#include "contracts/shard.h"

namespace recordmill::mds {

/// The header is one filler, and each record is one frame.
std::unique_ptr<Framing> MakeFraming(const Shard& shard);

/// Lists the records from the shard's header. Null if the shard has to be scanned, because it is
/// compressed, has hashes to check, or is not listed in an index.json. Throws BadData.
std::unique_ptr<Locator> MakeLocator(const Shard& shard);

}  // namespace recordmill::mds
