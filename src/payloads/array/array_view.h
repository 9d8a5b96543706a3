#pragma once

#include <cstdint>
#include <vector>

#include "columns/types.h"

namespace recordmill::arrays {

/// One n-dimensional array of numbers, as a file stores it.
struct ArrayView {
  TypePtr type{};                ///< A boolean (one byte each), an integer or a float.
  std::vector<int64_t> shape{};  ///< Empty for a single number.
  Bytes values{};                ///< Exactly as many as `shape` calls for. Not aligned.
  bool big_endian = false;
  bool column_major = false;  ///< Whether the first axis varies fastest, as in Fortran.
};

/// Returns how many bytes an array of this type and shape takes. Throws BadData if that overflows.
uint64_t ArrayBytes(const arrow::DataType& type, std::span<const int64_t> shape);

/// Returns the bytes per element. A boolean takes one.
inline size_t ElementBytes(const arrow::DataType& type) {
  return type.id() == arrow::Type::BOOL ? 1 : type.byte_width();
}

/// Appends the array's elements to `out`, little-endian and with the last axis varying fastest.
void AppendElements(const ArrayView& array, Buffer& out);

}  // namespace recordmill::arrays
