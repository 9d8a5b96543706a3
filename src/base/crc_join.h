#pragma once

#include <cstdint>

namespace recordmill {

/// Given the CRC-32C of two byte strings, returns that of their concatenation without reading them.
uint32_t JoinCrc32c(uint32_t first, uint32_t second, uint64_t second_size);

/// The portable twin of JoinCrc32c(), declared here so that a test can compare the two.
uint32_t JoinCrc32cPortable(uint32_t first, uint32_t second, uint64_t second_size);

}  // namespace recordmill
