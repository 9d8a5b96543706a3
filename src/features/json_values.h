#pragma once

#include "columns/types.h"

namespace recordmill {

/// Implements Feature::Encoding::kJson. Turns a column of text or bytes, under any number of lists,
/// into one JSON text per row. Each list becomes a JSON array, and a null inside it becomes `null`.
/// Throws BadRow for a value that is not JSON.
ArrayPtr JoinJsonValues(const arrow::ArrayData& column);

}  // namespace recordmill
