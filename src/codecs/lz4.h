#pragma once

// LZ4 blocks behind a 32-bit size, as Rust's lz4_flex writes them. Most hold a hundred bytes or so,
// and general decoders spend all of such a block in their careful last-bytes loop; this one leans
// on kPadding instead.

#include <cstdint>
#include <optional>
#include <span>

#include "base/bytes.h"

namespace recordmill {

/// Whether a block of `stored` bytes could hold `size` bytes, and an encoder would write it so.
constexpr bool Lz4SizesAgree(uint64_t stored, uint64_t size) {
  return stored > 0 && size <= 255 * stored && stored <= size + size / 255 + 16;
}

/// Fills `out` from the block at the front of `bytes`, and gives that block's length, or nullopt if
/// it is broken or cut short. kPadding bytes follow both spans; those after `out` may be changed.
std::optional<size_t> DecodeLz4(Bytes bytes, std::span<uint8_t> out);

}  // namespace recordmill
