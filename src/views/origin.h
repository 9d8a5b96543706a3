#pragma once

#include "contracts/layout.h"
#include "contracts/source.h"

namespace recordmill {

/// `source`, which was opened from `layout` with `options`, with an origin() that says so. It is
/// returned bare if there is no folder for indexes.
SourcePtr WithOrigin(SourcePtr source, const Layout& layout, const OpenOptions& options);

/// The origin of a view of two sources. Null if either has none.
std::shared_ptr<const Origin> OriginOfBoth(const Source& left, const Source& right);

}  // namespace recordmill
