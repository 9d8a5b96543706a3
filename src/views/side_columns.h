#pragma once

#include "contracts/source.h"

namespace recordmill {

/// Returns a view in which row i of `source` also has the columns of row i of `side`. Those replace
/// columns of the same name. Throws unless both have the same number of rows.
SourcePtr WithSideColumns(const Source& source, const Source& side);

}  // namespace recordmill
