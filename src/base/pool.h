#pragma once

// The allocator behind Buffer. Any thread.

#include <cstddef>
#include <cstdint>

namespace recordmill {

/// Smaller blocks come from malloc.
inline constexpr size_t kSmallestPooled = size_t{16} << 10;

/// The size class that holds `size` bytes: at most an eighth more.
size_t BlockSize(size_t size);

/// `size` is a BlockSize(). Null when memory has run out.
uint8_t* TakeBlock(size_t size);
void ReturnBlock(uint8_t* block, size_t size);
/// Moves a huge block's pages into one of a larger size, where that beats copying. Null if not.
uint8_t* ExtendBlock(uint8_t* block, size_t size, size_t larger);

void AddPoolUser();
void RemovePoolUser();

}  // namespace recordmill
