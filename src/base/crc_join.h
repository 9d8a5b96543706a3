#pragma once

#include <cstdint>

namespace recordmill {

/// The CRC-32C of two runs of bytes laid end to end, from that of each.
uint32_t JoinCrc32c(uint32_t first, uint32_t second, uint64_t second_size);

/// What it runs where there is no AVX2.
uint32_t JoinCrc32cPortable(uint32_t first, uint32_t second, uint64_t second_size);

}  // namespace recordmill
