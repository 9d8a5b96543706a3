#pragma once

#include <vector>

#include "views/join_pairing.h"

namespace recordmill {

/// Returns a view in which each row of `left` also has the columns of row `matches[row]` of
/// `right`. The two sides must have no column name in common. The view has the chunks and row
/// locations of `left`.
SourcePtr JoinedSource(const SourcePtr& left, SourcePtr right, std::vector<int64_t> matches,
                       JoinLimits limits = {});

}  // namespace recordmill
