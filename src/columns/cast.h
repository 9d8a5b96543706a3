#pragma once

#include "columns/types.h"

namespace recordmill {

/// Whether the type is a boolean, an integer or a float.
bool IsNumber(const arrow::DataType& type);

/// Whether CastValues() takes this pair: both are numbers, or both are bytes or text.
bool CanCast(const arrow::DataType& from, const arrow::DataType& to);

/// Casts a flat array. The result may share buffers with `values`. Floats are rounded to the
/// nearest. Throws BadRow for a value that `to` cannot hold: one out of range, a fraction for an
/// integer, anything but 0 and 1 for a boolean, or bytes that are not UTF-8 for text.
ArrayPtr CastValues(const ArrayPtr& values, const TypePtr& to);

/// Casts an array of any type with Arrow's own checks. Throws BadData that names `column`.
ArrayPtr CastArray(const ArrayPtr& array, const TypePtr& type, const std::string& column);

}  // namespace recordmill
