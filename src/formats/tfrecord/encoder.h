#pragma once

#include "contracts/encoder.h"

namespace recordmill {

/// Writes rows as Examples or SequenceExamples, and a lone column `record` as it is.
std::unique_ptr<Encoder> MakeTfRecordEncoder(const EncoderSetup& setup);

}  // namespace recordmill
