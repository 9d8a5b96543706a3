#pragma once

#include "contracts/encoder.h"

namespace recordmill::paddle {

/// Writes a lone column of bytes as it is, and columns of numbers as Fluid tensor lists.
std::unique_ptr<Encoder> MakeEncoder(const EncoderSetup& setup);

}  // namespace recordmill::paddle
