#pragma once

#include <memory>

#include "contracts/payload.h"

namespace recordmill::mds {

/// Records of the columns that their shard declares.
std::unique_ptr<PayloadFormat> MakePayload();

}  // namespace recordmill::mds
