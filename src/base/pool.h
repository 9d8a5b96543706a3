#pragma once

// The memory pool behind Buffer. All functions are thread-safe.

#include <cstddef>
#include <cstdint>

namespace recordmill {

/// Smaller blocks come from malloc.
inline constexpr size_t kSmallestPooled = size_t{16} << 10;

/// Rounds `size` up to a size class, which adds an eighth at most.
size_t BlockSize(size_t size);

/// `size` must be a result of BlockSize(). Returns null when memory has run out.
uint8_t* TakeBlock(size_t size);
/// `size` must be the one that the block was taken with.
void ReturnBlock(uint8_t* block, size_t size);
/// Grows a huge block by remapping its pages. Returns null, and leaves the block alone, if copying
/// it would be faster.
uint8_t* ExtendBlock(uint8_t* block, size_t size, size_t larger);

/// The two halves of a PoolLease.
void AddPoolUser();
void RemovePoolUser();

}  // namespace recordmill
