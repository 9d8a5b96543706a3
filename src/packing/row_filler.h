#pragma once

#include <memory>
#include <span>
#include <vector>

#include "columns/types.h"
#include "packing/documents.h"

namespace recordmill::packing {

inline constexpr const char* kPositionColumn = "position_ids";
inline constexpr const char* kSegmentColumn = "segment_ids";

/// One of the columns that are packed.
struct PackedColumn {
  TypePtr element;
  size_t width;  ///< Of an element, in bytes. Booleans take one.
  /// The bytes of the `pad` value, repeated to the length of a row.
  std::string padding;
  /// The bytes of the element that follows each document.
  std::string separator;
};

/// Writes packed rows from left to right, one after another.
class RowFiller {
 public:
  /// There is room for `rows` rows of `length`. `columns` outlives the filler.
  RowFiller(std::span<const PackedColumn> columns, size_t rows, size_t length);

  /// Adds a piece of `count` tokens. The first `stored` of them are copied from `starts`, which has
  /// one pointer per column. If `count` is one more than that, the last is the separator.
  void AddPiece(const uint8_t* const* starts, size_t stored, size_t count);
  void AddPadding(size_t count);
  /// Pads what is left of the row.
  void EndRow();

  /// Returns the packed columns, followed by `position_ids` and `segment_ids`.
  std::vector<ArrayPtr> Finish();

 private:
  std::span<const PackedColumn> columns_;
  size_t rows_;
  size_t length_;
  std::vector<Buffer> values_;
  Buffer positions_;
  Buffer segments_;
  // The tokens and the pieces that the current row has so far.
  size_t filled_ = 0;
  int32_t segment_ = 0;
};

}  // namespace recordmill::packing
