#pragma once

#include "columns/types.h"

namespace recordmill {

/// Throws BadData unless `text` is one value that Python's json module reads, nested no deeper than
/// `deepest`.
void RequireJson(std::string_view text, uint64_t deepest);

/// Implements Feature::Encoding::kJson. Turns a column of text or bytes, under any number of lists,
/// into one JSON text per row. Each list becomes a JSON array, and a null inside it becomes `null`.
/// Throws BadRow for a value that is not JSON.
ArrayPtr JoinJsonValues(const arrow::ArrayData& column);

}  // namespace recordmill
