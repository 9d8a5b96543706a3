#pragma once

#include "payloads/tensor/survey.h"

namespace recordmill::tensor {

/// Gives `tensor_0`, `tensor_1` and so on, and `tensor_0_lod` where that one has a LoD.
std::shared_ptr<const Decoder> MakeTensorDecoder(const Findings& found, Description description);

}  // namespace recordmill::tensor
