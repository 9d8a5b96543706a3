#pragma once

#include "contracts/format.h"

namespace recordmill::mxnet {

/// The columns of the files' payload, and `_key`.
std::shared_ptr<const Decoder> MakeRecordDecoder(const DecoderSetup& setup);

}  // namespace recordmill::mxnet
