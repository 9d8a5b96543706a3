#pragma once

#include <memory>
#include <span>
#include <string>

#include "contracts/payload.h"

namespace recordmill::tensor {

/// Returns the JSON for Description::metadata.
using DescribeShards = std::string (*)(std::span<const SurveyedShard> shards);

/// Each record is a list of Fluid tensors, and each tensor is a column. Unless the options name the
/// payload "tensors", a data set with any other record is raw. `describe` may be null.
std::unique_ptr<PayloadFormat> MakePayload(DescribeShards describe = nullptr);

}  // namespace recordmill::tensor
