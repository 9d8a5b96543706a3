#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/wire.h"
#include "payloads/array/array_view.h"

namespace recordmill::arrays {

/// The element type and shape that all arrays of one column have in common.
class ArrayShape {
 public:
  /// Each of these three returns whether anything changed.
  bool Add(const ArrayView& array);
  bool Merge(const ArrayShape& other);
  /// Takes in a value that is no array of numbers.
  bool AddMisfit();

  /// Whether no one Arrow type holds every array exactly: they differ in their number of axes,
  /// their element types have no common type, or there was a misfit.
  bool mixed() const { return mixed_; }
  /// The narrowest type that holds all elements. Null if mixed(), or if no array was added.
  const TypePtr& element() const { return element_; }
  /// The size of each axis, or Feature::kVarying.
  const std::vector<int64_t>& axes() const { return axes_; }
  /// The type of the column. element() is not null.
  TypePtr ColumnType() const { return ShapedType(element_, axes_); }

  void Serialize(std::string& out) const;
  /// Throws BadData.
  static ArrayShape Parse(ByteReader& in);

 private:
  bool Merge(const TypePtr& element, std::span<const int64_t> axes, bool all_empty);

  bool mixed_ = false;
  TypePtr element_;
  std::vector<int64_t> axes_;
  // Whether no array so far has had an element. `numpy.array([])` is float64 whatever it was meant
  // to hold, so such arrays have no say in the type once there is another.
  bool all_empty_ = true;
};

}  // namespace recordmill::arrays
