#pragma once

// One type for a column that shards, or the data sets of a mixture, hold in several.

#include "columns/types.h"

namespace recordmill {

/// The narrowest type that holds the values of both, or null if there is none. Structs are matched
/// by member name. What may be null in either, or is lacking in one, may be null in the result.
///
/// Two results hold only most values, and WidenArray() refuses the others: float64 for 64-bit
/// integers beside float64, and the finer of two units of time.
TypePtr WiderType(const TypePtr& a, const TypePtr& b);

/// The same values as `type`, which WiderType() made of the array's. The result may share buffers
/// with `array`. Throws BadData for a value that would change.
ArrayPtr WidenArray(const ArrayPtr& array, const TypePtr& type);

}  // namespace recordmill
