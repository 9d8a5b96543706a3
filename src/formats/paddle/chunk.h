#pragma once

#include <optional>

#include "contracts/framing.h"
#include "formats/paddle/layout.h"

namespace recordmill::paddle {

struct ChunkHeader {
  PaddleDialect dialect;
  PaddleCodec codec;
  uint32_t count;
  uint32_t checksum;
  uint32_t body_size;
};

/// The header at the front of `bytes`, which are at least kHeaderSize, if they hold one. Fluid's
/// snappy and Python's plain chunks differ only in the body, so the dialect and the codec are
/// certain only where `bytes` reach 7 further.
std::optional<ChunkHeader> PeekHeader(Bytes bytes);

/// The same, but throws BadData for anything else, and for a chunk past the limit.
ChunkHeader ReadHeader(Bytes bytes, uint64_t max_bytes);

/// Verifies one whole chunk and adds its records to `out`. Throws BadData.
ChunkHeader UnpackChunk(Bytes chunk, uint64_t max_bytes, Payloads& out);

}  // namespace recordmill::paddle
