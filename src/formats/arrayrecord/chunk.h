#pragma once

// Riegeli's chunks. Each is one frame to the layers above, and holds one group of records.

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/bytes.h"
#include "contracts/framing.h"
#include "formats/arrayrecord/blocks.h"

namespace recordmill::arrayrecord {

inline constexpr uint64_t kChunkHeaderSize = 40;

enum class ChunkType : uint8_t {
  kSignature = 's',
  kMetadata = 'm',
  kPadding = 'p',
  kRecords = 'r',
  kTransposed = 't',
};

struct ChunkHeader {
  ChunkType type;
  uint64_t data_size = 0;  ///< As stored, without block headers.
  uint64_t data_hash = 0;
  uint64_t records = 0;
  uint64_t decoded_size = 0;  ///< Of all its records.

  /// Where the chunk ends if it starts at `offset`.
  uint64_t End(uint64_t offset) const;
};

/// How many bytes of the file the header of a chunk at `offset` spans.
constexpr uint64_t StoredHeaderSize(uint64_t offset) {
  return ContentEnd(offset, kChunkHeaderSize) - offset;
}

/// The header at the front of `stored`, which lies at `offset` in its file. Nullopt if it is not
/// all there, or if its hash does not match.
std::optional<ChunkHeader> PeekChunkHeader(Bytes stored, uint64_t offset);

/// Verifies one whole chunk: its header, its block headers and its data. Then adds its records to
/// `out`. One chunk of padding may follow it. At most `max_bytes` are decoded. Throws BadData.
ChunkHeader UnpackChunk(Bytes chunk, uint64_t offset, uint64_t max_bytes, Payloads& out);

/// Adds the records in the data of a chunk of type kRecords to `out`, without looking at hashes.
/// Uncompressed records point into `data`. Throws BadData.
void DecodeRecords(const ChunkHeader& header, Bytes data, uint64_t max_bytes, Payloads& out);

/// The data of a chunk of type kRecords that holds `records` uncompressed.
std::string EncodeRecords(std::span<const std::string> records);

/// The stored form of a chunk at `offset`. The size and hash in `header` are replaced by `data`'s.
std::string StoreChunk(ChunkHeader header, Bytes data, uint64_t offset);

/// The stored form at `to` of a chunk that UnpackChunk() has accepted at `from`.
std::string MoveChunk(Bytes chunk, uint64_t from, uint64_t to);

/// The 64 bytes that every Riegeli file starts with.
const std::string& Signature();

/// The cause to report for a chunk of type kTransposed.
inline constexpr const char* kTransposedCause =
    "this Riegeli file has transposed chunks, which are not read, since their layout is not "
    "published; write it again with transpose:false";

}  // namespace recordmill::arrayrecord
