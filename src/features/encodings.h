#pragma once

// Decodes arrays that are stored inside bytes values. Each function replaces the column's bytes
// with the elements that they hold, and adds axes that group those by value. If it throws BadData,
// `at` is the position in `column.values` of the value at fault.

#include <span>

#include "columns/nested.h"

namespace recordmill {

/// Decodes little-endian elements, and adds one axis. If `zlib`, each value is inflated first, to
/// at most `most` bytes.
void DecodeRaw(Nested& column, const TypePtr& dtype, bool zlib, uint64_t most, int64_t& at);

/// Decodes TensorProtos, which must fit `shape`, and adds the axes of that shape.
void DecodeTensors(Nested& column, const TypePtr& dtype, std::span<const int64_t> shape,
                   int64_t& at);

}  // namespace recordmill
