#pragma once

// Raw LZ4 blocks, which hold neither their own length nor the size of their content. Formats that
// are written with Rust's lz4_flex store the size before each block.

#include <cstdint>
#include <optional>
#include <span>

#include "base/bytes.h"

namespace recordmill {

/// Whether a block of `stored` bytes could hold `size` bytes, and an encoder would write it so.
constexpr bool Lz4SizesAgree(uint64_t stored, uint64_t size) {
  return stored > 0 && size <= 255 * stored && stored <= size + size / 255 + 16;
}

/// Fills `out` from `block`. Returns false unless that is one sound block with content of exactly
/// this size. The kPadding bytes after `out` may be overwritten.
bool DecodeLz4(Bytes block, std::span<uint8_t> out);

/// Returns the length of the block at the front of `bytes` whose content has `size` bytes, or
/// nullopt if no such block ends there. It only adds up lengths; DecodeLz4() checks the rest.
std::optional<size_t> FindLz4End(Bytes bytes, uint64_t size);

}  // namespace recordmill
