#pragma once

#include <memory>

#include "contracts/payload.h"

namespace recordmill::webdataset {

/// Each record is the tar members of one sample, and each field is a column.
std::unique_ptr<PayloadFormat> MakeSamplePayload();

}  // namespace recordmill::webdataset
