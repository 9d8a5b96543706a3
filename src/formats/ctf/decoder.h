#pragma once

#include "contracts/format.h"

namespace recordmill::ctf {

/// A column for each stream, under its name in the file, and `_key`.
std::shared_ptr<const Decoder> MakeSequenceDecoder(const DecoderSetup& setup);

}  // namespace recordmill::ctf
