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

/// Returns the header at the front of `bytes`, if there is one. `bytes` must have kHeaderSize at
/// least. Fluid's snappy and Python's plain chunks differ only in the body, so the dialect and the
/// codec are certain only if `bytes` include the first 7 bytes of the body.
std::optional<ChunkHeader> PeekHeader(Bytes bytes);

/// Like PeekHeader(), but throws BadData if there is no header, or if the chunk exceeds
/// `max_bytes`.
ChunkHeader ReadHeader(Bytes bytes, uint64_t max_bytes);

/// Verifies one whole chunk and adds its records to `out`. Throws BadData.
ChunkHeader UnpackChunk(Bytes chunk, uint64_t max_bytes, Payloads& out);

}  // namespace recordmill::paddle
