#pragma once

#include <vector>

#include "columns/leaf_column.h"

namespace recordmill::tensor {

/// Serialises rows as Fluid tensor lists. Thread-safe. Throws BadData.
class TensorEncoder {
 public:
  /// Each column is a tensor, except that NAME_lod gives the LoD of NAME.
  explicit TensorEncoder(std::vector<LeafColumn> columns);

  void Append(int64_t row, Buffer& out) const;

 private:
  struct Input {
    LeafColumn values;
    std::optional<LeafColumn> lod;
    uint64_t type_id;
  };

  std::vector<Input> inputs_;
};

}  // namespace recordmill::tensor
