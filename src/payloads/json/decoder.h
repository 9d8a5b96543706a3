#pragma once

#include "contracts/format.h"

namespace recordmill::json {

/// Has a column for each top-level key, and one for each path such as "meta/lang" that the options'
/// columns or features name.
std::shared_ptr<const Decoder> MakeObjectDecoder(const DecoderSetup& setup);

}  // namespace recordmill::json
