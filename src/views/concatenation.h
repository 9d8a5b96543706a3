#pragma once

#include <vector>

#include "contracts/source.h"
#include "recordmill/loader.h"

namespace recordmill {

/// Returns the chunks of several Sources one after another, with the column `_source` added. Under
/// kMerged, columns are matched by name, and an axis that is fixed in one part and varies in
/// another varies in the result. Throws an Error that names the difference if they cannot be
/// matched.
SourcePtr Concatenate(const std::vector<SourcePtr>& parts,
                      MixedColumns columns = MixedColumns::kMerged);

}  // namespace recordmill
