#pragma once

#include <cstdint>

#include "base/bytes.h"

namespace recordmill {

/// Turns up to eight varint bytes, whose continuation bits have been cleared, into their number.
/// Each step joins neighbouring groups by moving the upper one down over the gap:
///
///     0aaaaaaa 0bbbbbbb 0ccccccc 0ddddddd    groups of 7 bits
///     00aaaaaa abbbbbbb 00cccccc cddddddd    groups of 14 bits
///     0000aaaa aaabbbbb bbcccccc cddddddd    groups of 28 bits, and then one of 56
///
/// Subtracting half of a group moves it down one bit, and three quarters of it two bits.
inline uint64_t JoinVarintBits(uint64_t word) {
  word -= (word & 0x7F007F007F007F00) >> 1;
  word -= 3 * ((word & 0x3FFF00003FFF0000) >> 2);
  return static_cast<uint32_t>(word) | (word >> 32) << 28;
}

// A `run` is the content of a packed protobuf field: varints end to end. It must be followed by
// kPadding readable bytes.

/// Counts the varints that end in `run`. Throws BadData for one that is longer than 10 bytes.
size_t CountVarints(Bytes run);

/// How many values DecodeVarints() may write past the last.
inline constexpr size_t kVarintOverrun = 8;
static_assert(kVarintOverrun * sizeof(int64_t) <= kPadding);

/// Decodes `run` into `out`, and returns the count. Throws BadData for a varint that is cut short
/// or longer than 10 bytes.
size_t DecodeVarints(Bytes run, int64_t* out);

/// The portable twins of the two functions above, declared here so that a test can compare them.
size_t CountVarintsPortable(Bytes run);
size_t DecodeVarintsPortable(Bytes run, int64_t* out);

}  // namespace recordmill
