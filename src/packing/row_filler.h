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
  size_t width;           ///< Of an element, in bytes. Booleans take one.
  std::string padding;    ///< The `pad` value, as often as fills a row.
  std::string separator;  ///< One element.
};

/// Writes packed rows from left to right, one after another.
class RowFiller {
 public:
  /// There is room for `rows` rows of `length`. `columns` outlives the filler.
  RowFiller(std::span<const PackedColumn> columns, size_t rows, size_t length);

  /// Adds a piece of `count` tokens: `stored` of them from `starts`, which has an entry for each
  /// column, and then the separator if one is left.
  void AddPiece(const uint8_t* const* starts, size_t stored, size_t count);
  void AddPadding(size_t count);
  /// Pads what is left of the row.
  void EndRow();

  /// The packed columns, then the positions, then the segments.
  std::vector<ArrayPtr> Finish();

 private:
  std::span<const PackedColumn> columns_;
  size_t rows_;
  size_t length_;
  std::vector<Buffer> values_;
  Buffer positions_;
  Buffer segments_;
  size_t filled_ = 0;    // Places of the current row.
  int32_t segment_ = 0;  // The last in the current row.
};

}  // namespace recordmill::packing
