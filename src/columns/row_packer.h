#pragma once

#include <span>
#include <vector>

#include "columns/types.h"

namespace recordmill {

/// Holds a chunk's single numbers row by row. Shuffling columns costs a cache miss for each value;
/// this way it costs one for each 64 bytes. Immutable and thread-safe.
class RowPacker {
 public:
  /// Takes on no column where there are too few to gain.
  explicit RowPacker(const arrow::Schema& schema);

  size_t row_size() const { return row_size_; }
  /// Takes its columns out of `columns`, which has an array without offset for each field.
  Buffer Pack(std::span<ArrayPtr> columns, size_t rows) const;
  /// Fills in its columns, from pointers to packed rows.
  void Unpack(std::span<const uint8_t* const> rows, std::span<ArrayPtr> columns) const;

 private:
  struct Slot {
    int column;
    TypePtr type;
    size_t width;
    size_t offset;
    bool nullable;  // A byte of presence then follows the value.
  };

  std::vector<Slot> slots_;
  size_t row_size_ = 0;
};

}  // namespace recordmill
