#pragma once

#include "columns/types.h"

namespace recordmill {

/// Throws BadData unless `text` is one value that Python's json module reads, nested no deeper than
/// `deepest`.
void RequireJson(std::string_view text, uint64_t deepest);

/// For Feature::Encoding::kJson: one JSON text per row, from text or bytes under any lists. Each
/// list becomes an array, and a null in one becomes `null`. Throws BadRow for what is not JSON.
ArrayPtr JoinJsonValues(const arrow::ArrayData& column);

}  // namespace recordmill
