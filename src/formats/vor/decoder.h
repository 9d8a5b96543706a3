#pragma once

#include <memory>

#include "contracts/format.h"

namespace recordmill::vor {

/// The decoder gives one row per frame, with a float64 column per metric, and the flame bytes. A
/// stream of several files also gets the column `_run`, which names each row's file.
std::shared_ptr<const Decoder> MakeFrameDecoder(const DecoderSetup& setup);

}  // namespace recordmill::vor
