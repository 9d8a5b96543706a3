#pragma once

#include <memory>

#include "contracts/framing.h"
#include "contracts/shard.h"

namespace recordmill::arrayrecord {

/// Each Riegeli chunk is one frame. The signature, metadata, padding, the footer and the postscript
/// are frames without payloads, so that their hashes are verified like the others.
std::unique_ptr<Framing> MakeFraming(const Shard& shard);

}  // namespace recordmill::arrayrecord
