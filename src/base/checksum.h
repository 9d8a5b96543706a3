#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "base/bytes.h"

namespace recordmill {

/// CRC-32C (Castagnoli). Pass an earlier result as `so_far` to continue it.
uint32_t Crc32c(Bytes bytes, uint32_t so_far = 0);
/// The CRC-32 that gzip and zlib's crc32() compute.
uint32_t Crc32(Bytes bytes, uint32_t so_far = 0);

/// The form in which TFRecord and snappy streams store a CRC-32C.
inline uint32_t MaskCrc(uint32_t crc) { return std::rotr(crc, 15) + 0xA282EAD8U; }

// The order of an epoch and every saved state depend on the three hashes below, so they must never
// change.

/// Mixes the bits of `x`. This is the finaliser of SplitMix64.
constexpr uint64_t Scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL;
  return x ^ (x >> 31);
}
/// Extends `hash` by one number.
constexpr uint64_t HashCombine(uint64_t hash, uint64_t value) {
  return Scramble((hash + 0x9E3779B97F4A7C15ULL) * 0xD1342543DE82EF95ULL + value);
}
/// Extends `hash` by a string.
uint64_t HashText(uint64_t hash, std::string_view text);

}  // namespace recordmill
