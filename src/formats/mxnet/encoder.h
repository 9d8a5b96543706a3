#pragma once

#include "contracts/encoder.h"

namespace recordmill::mxnet {

/// Writes raw, image or SageMaker records, and their keys to the `.idx` file.
std::unique_ptr<Encoder> MakeEncoder(const EncoderSetup& setup);

}  // namespace recordmill::mxnet
