#pragma once

#include <cstdint>

#include "base/bytes.h"

namespace recordmill {

/// Closes the gaps between up to eight varint bytes whose continuation bits have been cleared.
inline uint64_t JoinVarintBits(uint64_t word) {
  word -= (word & 0x7F007F007F007F00) >> 1;
  word -= 3 * ((word & 0x3FFF00003FFF0000) >> 2);
  return static_cast<uint32_t>(word) | (word >> 32) << 28;
}

// For each function, kPadding readable bytes follow `run`.

/// How many varints end in a packed run. Throws BadData for one that is longer than 10 bytes.
size_t CountVarints(Bytes run);

/// How many values DecodeVarints() may write past the last.
inline constexpr size_t kVarintOverrun = 8;
static_assert(kVarintOverrun * sizeof(int64_t) <= kPadding);

/// Decodes a packed run and returns the count. Throws BadData for a varint that is cut short or
/// longer than 10 bytes.
size_t DecodeVarints(Bytes run, int64_t* out);

/// What the two above run where there is no AVX2.
size_t CountVarintsPortable(Bytes run);
size_t DecodeVarintsPortable(Bytes run, int64_t* out);

}  // namespace recordmill
