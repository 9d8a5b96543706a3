#pragma once

#include "base/bytes.h"

namespace recordmill {

/// Like memcpy(), for a target that is too large to stay in the CPU's cache. It uses non-temporal
/// stores, which do not fetch the target first and leave the cache to the bytes that are read next.
void StreamingCopy(uint8_t* to, Bytes from);

}  // namespace recordmill
