#pragma once

#include "contracts/encoder.h"

namespace recordmill::json {

/// Writes each row as one object on one line. The one column `record`, of bytes, holds lines as
/// they are.
std::unique_ptr<Encoder> MakeLineEncoder(const EncoderSetup& setup);

}  // namespace recordmill::json
