#pragma once

#include <string>
#include <vector>

#include "contracts/source.h"

namespace recordmill {

/// `source` with a further column, at the end, for each name such as "a/b" that is no column but
/// spells a member of one. Other names are passed over.
SourcePtr WithMembers(SourcePtr source, const std::vector<std::string>& names);

}  // namespace recordmill
