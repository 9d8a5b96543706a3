#pragma once

#include <vector>

#include "contracts/source.h"
#include "recordmill/loader.h"

namespace recordmill {

/// The chunks of several Sources one after another, with the column `_source` added. Merged columns
/// are matched by name; one that is fixed in one part and varies in another varies here. Throws,
/// naming the difference, if they cannot be matched.
SourcePtr Concatenate(const std::vector<SourcePtr>& parts,
                      MixedColumns columns = MixedColumns::kMerged);

}  // namespace recordmill
