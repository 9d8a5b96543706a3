#pragma once

// Arrays inside bytes values. Each function replaces a column's bytes with the elements that they
// hold, adds the axes that say which are whose, and throws BadData for `Nested::values`[at].

#include <span>

#include "columns/nested.h"

namespace recordmill {

/// Little-endian elements, as they are or inside a zlib stream, which may inflate to `most` bytes.
/// Adds one axis.
void DecodeRaw(Nested& column, const TypePtr& dtype, bool zlib, uint64_t most, int64_t& at);

/// TensorProtos, which have to fit `shape`. Adds its axes.
void DecodeTensors(Nested& column, const TypePtr& dtype, std::span<const int64_t> shape,
                   int64_t& at);

}  // namespace recordmill
