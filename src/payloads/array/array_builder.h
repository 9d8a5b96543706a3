#pragma once

#include <cstdint>
#include <vector>

#include "columns/offsets.h"
#include "payloads/array/array_view.h"

namespace recordmill::arrays {

/// Builds a column with one n-dimensional array per row.
class ArrayBuilder {
 public:
  /// `axes` has the size of each axis, or Feature::kVarying. The column's type is
  /// ShapedType(element, axes).
  ArrayBuilder(TypePtr element, std::vector<int64_t> axes);

  /// Makes room for about so many bytes of elements.
  void Reserve(size_t bytes) { elements_.Reserve(bytes); }
  /// Elements of a narrower type are widened. Throws BadData if the array does not fit the column.
  void Add(const ArrayView& array);
  void AddNull();
  ArrayPtr Finish();

 private:
  void AddLists(std::span<const int64_t> shape);
  void AddWidened(const ArrayView& array);

  TypePtr element_;
  std::vector<int64_t> axes_;
  std::vector<OffsetsBuilder> offsets_;  // One per axis. Those of fixed axes stay unused.
  std::vector<int64_t> list_counts_;     // Per axis: how many lists it has so far.
  Buffer elements_;
  Buffer present_;  // A byte per row.
};

}  // namespace recordmill::arrays
