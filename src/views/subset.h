#pragma once

#include <cstdint>
#include <vector>

#include "contracts/source.h"

namespace recordmill {

/// Rows [begin, end) of a Source.
using RowRange = std::pair<int64_t, int64_t>;

/// The ranges of `base`, one after another. It takes memory by the chunk, not by the row, and
/// nothing is indexed until a row is read.
SourcePtr RangesOf(SourcePtr base, std::vector<RowRange> ranges);

/// The given rows of `base`, in that order; repeats are allowed.
SourcePtr SubsetOf(SourcePtr base, std::vector<int64_t> rows);

}  // namespace recordmill
