#pragma once

#include <cstdint>
#include <vector>

#include "contracts/source.h"

namespace recordmill {

/// Rows [begin, end) of a Source.
using RowRange = std::pair<int64_t, int64_t>;

/// Returns a view of these ranges of `base`, one after another. Its memory grows with the number of
/// chunks, not of rows, and it builds no index until a row is read.
SourcePtr RangesOf(const SourcePtr& base, std::vector<RowRange> ranges);

/// Returns a view of these rows of `base`, in this order. Rows may repeat.
SourcePtr SubsetOf(const SourcePtr& base, std::vector<int64_t> rows);

}  // namespace recordmill
