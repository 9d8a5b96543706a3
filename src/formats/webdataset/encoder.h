#pragma once

#include <memory>

#include "contracts/encoder.h"

namespace recordmill::webdataset {

/// Writes a sample per row, and a member per value that is not absent.
std::unique_ptr<Encoder> MakeSampleEncoder(const EncoderSetup& setup);

}  // namespace recordmill::webdataset
