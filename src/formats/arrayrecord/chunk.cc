#include "formats/arrayrecord/chunk.h"

#include <array>

#include "base/fail.h"
#include "base/limits.h"
#include "base/wire.h"
#include "codecs/compression.h"
#include "formats/arrayrecord/hash.h"

namespace recordmill::arrayrecord {
namespace {

constexpr uint64_t kLongestVarint = 10;
/// No file is this large. Capping a stated size at it keeps the arithmetic on offsets from
/// wrapping.
constexpr uint64_t kLargestSize = uint64_t{1} << 60;

Compression CompressionOf(uint8_t code) {
  switch (code) {
    case 0:
      return Compression::kNone;
    case 'z':
      return Compression::kZstd;
    case 'b':
      return Compression::kBrotli;
    case 's':
      return Compression::kSnappy;
    default:
      throw BadData(Kind::kUnsupported, fmt::format("the chunk has the unknown codec {}", code));
  }
}

/// The size that one of a chunk's two buffers has once it is decoded.
uint64_t DecodedSize(Compression compression, Bytes buffer) {
  return compression == Compression::kNone ? buffer.size() : ByteReader(buffer).Varint();
}

/// The content of one of a chunk's two buffers. The caller has bounded its DecodedSize().
Bytes DecodeBuffer(Compression compression, Bytes buffer, Payloads& memory) {
  if (compression == Compression::kNone) return buffer;
  ByteReader in(buffer);
  const uint64_t size = in.Varint();
  const std::span<uint8_t> decoded(memory.Allocate(size), size);
  DecompressExactly(compression, in.rest(), decoded);
  return decoded;
}

/// The data of a chunk in one piece. It is copied to `memory` only if a block header interrupts it.
Bytes DataOf(const ChunkHeader& header, Bytes chunk, uint64_t offset, Payloads& memory) {
  const uint64_t begin = ContentEnd(offset, kChunkHeaderSize);
  const Bytes stored = chunk.subspan(begin - offset, ContentEnd(begin, header.data_size) - begin);
  if (stored.size() == header.data_size) return stored;
  uint8_t* const joined = memory.Allocate(header.data_size);
  CopyContent(stored, begin, joined);
  return {joined, header.data_size};
}

}  // namespace

uint64_t ChunkHeader::End(uint64_t offset) const {
  const uint64_t end_of_data =
      ContentEnd(offset, kChunkHeaderSize + std::min(data_size, kLargestSize));
  // Riegeli names a record by its chunk's offset plus its number, so a chunk is padded to span at
  // least one byte per record.
  uint64_t least_end = offset + records;
  if (!CanStartChunk(least_end)) least_end += kBlockHeaderSize + 1 - least_end % kBlockSize;
  return std::max(end_of_data, least_end);
}

std::optional<ChunkHeader> PeekChunkHeader(Bytes stored, uint64_t offset) {
  const uint64_t size = StoredHeaderSize(offset);
  if (stored.size() < size || !CanStartChunk(offset)) return std::nullopt;
  std::array<uint8_t, kChunkHeaderSize> joined{};
  const uint8_t* bytes = stored.data();
  if (size > kChunkHeaderSize) {
    CopyContent(stored.first(size), offset, joined.data());
    bytes = joined.data();
  }
  const ChunkHeader header{.type = static_cast<ChunkType>(bytes[24]),
                           .data_size = Load<uint64_t>(bytes + 8),
                           .data_hash = Load<uint64_t>(bytes + 16),
                           .records = Load<uint64_t>(bytes + 24) >> 8,
                           .decoded_size = Load<uint64_t>(bytes + 32)};
  if (Hash({bytes + 8, kChunkHeaderSize - 8}) != Load<uint64_t>(bytes)) return std::nullopt;
  return header;
}

ChunkHeader UnpackChunk(Bytes chunk, uint64_t offset, uint64_t max_bytes, Payloads& out) {
  const std::optional<ChunkHeader> header = PeekChunkHeader(chunk, offset);
  if (!header) Corrupt("the hash of the chunk's header does not match");
  const uint64_t size = header->End(offset) - offset;
  if (size > chunk.size()) {
    Corrupt("the chunk has {} bytes, where the index leaves it {}", size, chunk.size());
  }
  if (size < chunk.size()) {
    // A range from the footer includes the padding that follows. Records there would be lost.
    const std::optional<ChunkHeader> next = PeekChunkHeader(chunk.subspan(size), offset + size);
    if (!next || next->records > 0 || next->End(offset + size) != offset + chunk.size()) {
      Corrupt("the chunk is followed by {} bytes that the footer does not list",
              chunk.size() - size);
    }
  }
  CheckBlockHeaders(chunk.first(size), offset);
  const Bytes data = DataOf(*header, chunk, offset, out);
  if (Hash(data) != header->data_hash) Corrupt("the hash of the chunk's data does not match");

  if (header->type == ChunkType::kRecords) {
    DecodeRecords(*header, data, max_bytes, out);
  } else if (header->type == ChunkType::kTransposed) {
    throw BadData(Kind::kUnsupported, kTransposedCause);
  } else if (header->records > 0) {
    throw BadData(Kind::kUnsupported, fmt::format("a chunk with records has the unknown type {}",
                                                  static_cast<int>(header->type)));
  }
  return *header;
}

void DecodeRecords(const ChunkHeader& header, Bytes data, uint64_t max_bytes, Payloads& out) {
  // Each record also costs a reference to it.
  const uint64_t needed = std::max(header.decoded_size, header.records * sizeof(Bytes));
  if (needed > max_bytes) kMaxRecordBytes.Refuse("a decompressed chunk size", needed);

  ByteReader in(data);
  const Compression compression = CompressionOf(in.Fixed<uint8_t>());
  const Bytes stored_sizes = in.Sized();
  const Bytes stored_values = in.rest();
  if (DecodedSize(compression, stored_values) != header.decoded_size) {
    Corrupt("the chunk's records have {} bytes, where its header says {}",
            DecodedSize(compression, stored_values), header.decoded_size);
  }
  const Bytes values = DecodeBuffer(compression, stored_values, out);
  // A lone record is all of the values. That is the usual case, and it saves a decompression.
  if (header.records == 1) {
    out.Add(values);
    return;
  }

  if (DecodedSize(compression, stored_sizes) > header.records * kLongestVarint) {
    Corrupt("the chunk lists more sizes than its {} records", header.records);
  }
  ByteReader sizes(DecodeBuffer(compression, stored_sizes, out));
  ByteReader records(values);
  for (uint64_t record = 0; record < header.records; ++record) {
    out.Add(records.Take(sizes.Varint()));
  }
  if (!sizes.done() || !records.done()) {
    Corrupt("the chunk goes on after the {} records that its header counts", header.records);
  }
}

std::string EncodeRecords(std::span<const std::string> records) {
  std::string sizes;
  for (const std::string& record : records) AppendVarint(sizes, record.size());
  std::string data(1, '\0');  // No codec.
  AppendSized(data, sizes);
  for (const std::string& record : records) data += record;
  return data;
}

std::string StoreChunk(ChunkHeader header, Bytes data, uint64_t offset) {
  header.data_size = data.size();
  std::string content(sizeof(uint64_t), '\0');  // For the hash of the other fields.
  AppendFixed(content, header.data_size);
  AppendFixed(content, Hash(data));
  AppendFixed(content, header.records << 8 | static_cast<uint8_t>(header.type));
  AppendFixed(content, header.decoded_size);
  Store(content.data(), Hash(AsBytes(content).subspan(sizeof(uint64_t))));
  content += AsText(data);
  return WithBlockHeaders(AsBytes(content), offset, header.End(offset));
}

std::string MoveChunk(Bytes chunk, uint64_t from, uint64_t to) {
  const ChunkHeader header = *PeekChunkHeader(chunk, from);
  Payloads memory;
  return StoreChunk(header, DataOf(header, chunk, from, memory), to);
}

const std::string& Signature() {
  // Never destroyed: worker threads may outlive static destructors.
  static const auto* const signature = new std::string(StoreChunk({ChunkType::kSignature}, {}, 0));
  return *signature;
}

}  // namespace recordmill::arrayrecord
