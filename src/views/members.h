#pragma once

#include <string>
#include <vector>

#include "contracts/source.h"

namespace recordmill {

/// Returns `source` with one more column, at the end, for each name such as "a/b" that spells a
/// member of a struct column. Names of existing columns, and names that spell nothing, are ignored.
SourcePtr WithMembers(SourcePtr source, const std::vector<std::string>& names);

}  // namespace recordmill
