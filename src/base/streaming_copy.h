#pragma once

#include "base/bytes.h"

namespace recordmill {

/// memcpy, for a target that is too large to stay in the CPU's cache. It goes straight to memory,
/// which spares fetching the target first and leaves the cache to the bytes that are read next.
void StreamingCopy(uint8_t* to, Bytes from);

}  // namespace recordmill
