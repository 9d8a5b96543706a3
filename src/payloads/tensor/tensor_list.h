#pragma once

#include <vector>

#include "columns/types.h"

namespace recordmill::tensor {

/// One tensor of a Fluid record. It points into the record.
struct Tensor {
  uint64_t type_id = 0;
  std::vector<int64_t> dims{};
  std::vector<Bytes> lod{};  ///< The u64 offsets of each level, outermost first.
  Bytes values{};
};

/// The Arrow type for Fluid's number of an element type, or null.
TypePtr ElementTypeOf(uint64_t type_id);

/// Throws BadData unless the record is a list of tensors and nothing else.
std::vector<Tensor> ParseTensorList(Bytes record);

}  // namespace recordmill::tensor
