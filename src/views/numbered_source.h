#pragma once

#include "contracts/source.h"

namespace recordmill {

/// Returns a view that adds the int64 column `_row`, which holds each row's number in `source`.
/// Throws if there is a column of that name already.
SourcePtr WithRowColumn(const SourcePtr& source);

}  // namespace recordmill
