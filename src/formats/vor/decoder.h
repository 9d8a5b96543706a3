#pragma once

#include <memory>

#include "contracts/format.h"

namespace recordmill::vor {

/// One row a frame: a float64 column for each metric, and the flame bytes.
std::shared_ptr<const Decoder> MakeFrameDecoder(const DecoderSetup& setup);

}  // namespace recordmill::vor
