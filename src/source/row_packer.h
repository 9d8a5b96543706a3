#pragma once

#include <span>
#include <vector>

#include "columns/types.h"

namespace recordmill {

/// Stores the columns of a chunk that hold one number per row in row-major order. Gathering a
/// random row from columns costs one cache miss per value; from this layout it costs one per 64
/// bytes. Immutable and thread-safe.
class RowPacker {
 public:
  /// Packs no column at all if there are too few for that to pay.
  explicit RowPacker(const arrow::Schema& schema);

  size_t row_size() const { return row_size_; }
  /// Moves the packed columns out of `columns`, which has one array per field, each without offset.
  Buffer Pack(std::span<ArrayPtr> columns, size_t rows) const;
  /// Fills in the packed columns of `columns`, given pointers to packed rows.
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
