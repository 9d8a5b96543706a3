#pragma once

#include "formats/mxnet/keys.h"

namespace recordmill::mxnet {

/// Returns a decoder of the columns of the files' payload, and `_key`. `idx_files` is as for Keys.
std::shared_ptr<const Decoder> MakeRecordDecoder(const DecoderSetup& setup,
                                                 ParsedIdxFiles& idx_files);

}  // namespace recordmill::mxnet
