#pragma once

#include "columns/types.h"

namespace recordmill {

/// Returns the same values in `type`, which MergeTypes() has made from the array's type and others.
/// The result may share buffers with `array`. Throws BadData for a value that would change.
ArrayPtr WidenArray(const ArrayPtr& array, const TypePtr& type);

}  // namespace recordmill
