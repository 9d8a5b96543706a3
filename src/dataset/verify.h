#pragma once

#include "contracts/layout.h"
#include "contracts/source.h"
#include "recordmill/verify.h"

namespace recordmill {

/// All rows of the layout's files, from a fresh index. Its log lists damage without a warning.
SourcePtr OpenToInspect(Layout layout, OpenOptions options);

Verified VerifyLayout(const Layout& layout, const OpenOptions& options);

}  // namespace recordmill
