#pragma once

#include "contracts/layout.h"
#include "contracts/source.h"
#include "recordmill/verify.h"

namespace recordmill {

/// Opens all rows of the layout's files with a fresh index. Damage is logged, without any warning.
SourcePtr OpenToInspect(Layout layout, OpenOptions options);

Verified VerifyLayout(const Layout& layout, const OpenOptions& options);

}  // namespace recordmill
