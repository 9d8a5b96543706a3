#include "payloads/array/array_view.h"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>

#include "base/fail.h"

namespace recordmill::arrays {
namespace {

/// Copies a column-major array to `out` in row-major order.
void Transpose(const ArrayView& array, size_t width, uint8_t* out) {
  const size_t axes = array.shape.size();
  std::vector<size_t> strides(axes, width);
  for (size_t axis = 1; axis < axes; ++axis) {
    strides[axis] = strides[axis - 1] * array.shape[axis - 1];
  }
  std::vector<int64_t> index(axes, 0);
  size_t from = 0;
  for (size_t to = 0; to < array.values.size(); to += width) {
    std::memcpy(out + to, &array.values[from], width);
    // Advance `index` like an odometer, last axis first.
    for (size_t axis = axes; axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < array.shape[axis]) break;
      from -= strides[axis] * array.shape[axis];
      index[axis] = 0;
    }
  }
}

}  // namespace

uint64_t ArrayBytes(const arrow::DataType& type, std::span<const int64_t> shape) {
  uint64_t bytes = ElementBytes(type);
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, static_cast<uint64_t>(size), &bytes)) {
      Corrupt("an array cannot have the shape ({})", fmt::join(shape, ", "));
    }
  }
  return bytes;
}

void AppendElements(const ArrayView& array, Buffer& out) {
  assert(array.values.size() == ArrayBytes(*array.type, array.shape));
  const size_t size = array.values.size();
  if (size == 0) return;
  const size_t width = ElementBytes(*array.type);
  uint8_t* const elements = out.Extend(size);
  if (array.column_major) {
    Transpose(array, width, elements);
  } else {
    std::memcpy(elements, array.values.data(), size);
  }
  if (array.big_endian) {
    for (size_t at = 0; at < size; at += width) std::reverse(elements + at, elements + at + width);
  }
  // NumPy takes any byte but 0 for true, while PackBits() needs exactly 1.
  if (array.type->id() == arrow::Type::BOOL) {
    for (size_t at = 0; at < size; ++at) elements[at] = elements[at] != 0 ? 1 : 0;
  }
}

}  // namespace recordmill::arrays
