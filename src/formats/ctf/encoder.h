#pragma once

#include "contracts/encoder.h"

namespace recordmill::ctf {

/// Writes each row as one keyed sequence, and each column of numbers as a stream.
std::unique_ptr<Encoder> MakeEncoder(const EncoderSetup& setup);

}  // namespace recordmill::ctf
