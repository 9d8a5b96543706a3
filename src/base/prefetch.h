#pragma once

#include "base/bytes.h"

namespace recordmill {

/// Starts loading the first KiB of `bytes` into the CPU's cache. Once those are read in order, the
/// CPU prefetches the rest by itself.
inline void PrefetchFront(Bytes bytes) {
  const size_t size = std::min<size_t>(bytes.size(), kKiB);
  // Into the second cache, which can wait for more lines at once than the first.
  for (size_t at = 0; at < size + 63; at += 64) __builtin_prefetch(bytes.data() + at, 0, 2);
  // GCC drops a function that only prefetches, as having no effect.
  asm volatile("");
}

}  // namespace recordmill
