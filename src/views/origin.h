#pragma once

#include "contracts/layout.h"
#include "contracts/source.h"

namespace recordmill {

/// Returns `source` with an origin() that identifies the files of `layout` and the `options` that
/// they were opened with. Returns it unchanged if indexes are not kept on disk.
SourcePtr WithOrigin(SourcePtr source, const Layout& layout, const OpenOptions& options);

}  // namespace recordmill
