#pragma once

// Riegeli's lowest layer. Every multiple of 64 KiB in a file holds a block header, which interrupts
// whatever lies there and says where the surrounding chunk starts and ends. In this file, "content"
// means a file's bytes without those headers.

#include <cstdint>
#include <string>

#include "base/bytes.h"

namespace recordmill::arrayrecord {

inline constexpr uint64_t kBlockSize = 64 * kKiB;
inline constexpr uint64_t kBlockHeaderSize = 24;

/// The first multiple of kBlockSize at or after `offset`.
constexpr uint64_t NextBlock(uint64_t offset) { return CeilDiv(offset, kBlockSize) * kBlockSize; }

/// Where `size` bytes of content end if they start at `offset`.
constexpr uint64_t ContentEnd(uint64_t offset, uint64_t size) {
  const uint64_t before_header = NextBlock(offset) - offset;
  if (size <= before_header) return offset + size;
  const uint64_t headers = CeilDiv(size - before_header, kBlockSize - kBlockHeaderSize);
  return offset + size + headers * kBlockHeaderSize;
}

/// Whether a chunk can start here. One that follows a block header directly counts as starting at
/// that header, so the offsets from 1 to 24 within a block are never used.
constexpr bool CanStartChunk(uint64_t offset) {
  return offset % kBlockSize == 0 || offset % kBlockSize > kBlockHeaderSize;
}

/// Copies the content of `stored`, which lies at `offset` in its file, to `out`. `stored` neither
/// starts nor ends inside a block header.
void CopyContent(Bytes stored, uint64_t offset, uint8_t* out);

/// Throws BadData unless each block header within a chunk is sound and describes that chunk.
void CheckBlockHeaders(Bytes chunk, uint64_t offset);

/// The stored form of a chunk that spans [offset, end): `content`, then zeros, with block headers.
std::string WithBlockHeaders(Bytes content, uint64_t offset, uint64_t end);

}  // namespace recordmill::arrayrecord
