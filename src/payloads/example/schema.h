#pragma once

#include <memory>

#include "contracts/format.h"

namespace recordmill {

/// Merges the surveys of all shards into exact columns, and returns their decoder; or the raw one,
/// where the payloads are not Examples.
std::shared_ptr<const Decoder> InferDecoder(const DecoderSetup& setup);

}  // namespace recordmill
