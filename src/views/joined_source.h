#pragma once

#include <vector>

#include "views/join_pairing.h"

namespace recordmill {

/// Each row of `left` beside row `matches[row]` of `right`. No column has a name in both. The
/// chunks, and the places of rows, are those of `left`.
SourcePtr JoinedSource(SourcePtr left, SourcePtr right, std::vector<int64_t> matches,
                       JoinLimits limits = {});

}  // namespace recordmill
