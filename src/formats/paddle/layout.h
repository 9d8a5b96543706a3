#pragma once

// The constants of Paddle RecordIO, for reading and writing. docs/formats/paddle-recordio.md has
// the layout.

#include <array>
#include <cstdint>
#include <string_view>

#include "base/checksum.h"
#include "recordmill/paddle.h"

namespace recordmill::paddle {

inline constexpr std::string_view kMagic = "\x04\x03\x02\x01";
inline constexpr size_t kHeaderSize = 20;

/// By PaddleDialect and PaddleCodec.
inline constexpr std::array<std::string_view, 3> kDialectNames = {"fluid", "go", "python"};
inline constexpr std::array<std::string_view, 3> kCodecNames = {"none", "snappy", "gzip"};

/// The byte at which each u32 of a chunk's header lies.
struct HeaderFields {
  size_t count, checksum, codec, body_size;
};
constexpr HeaderFields FieldsOf(PaddleDialect dialect) {
  return dialect == PaddleDialect::kGo ? HeaderFields{16, 4, 8, 12} : HeaderFields{4, 8, 12, 16};
}

constexpr uint32_t CodecId(PaddleDialect dialect, PaddleCodec codec) {
  return static_cast<uint32_t>(codec) + (dialect == PaddleDialect::kPython ? 1 : 0);
}

/// The checksum covers the body as it is stored, after compression.
inline uint32_t BodyChecksum(PaddleDialect dialect, Bytes body) {
  return dialect == PaddleDialect::kPython ? Crc32c(body) : Crc32(body);
}

/// Fluid's snappy stream, and the uncompressed bytes in one of its blocks.
inline constexpr std::string_view kFluidSignature{"snappy\0", 7};
inline constexpr size_t kFluidBlockSize = 32768;

/// The official snappy framing, which Go writes.
inline constexpr std::string_view kGoSignature{"\xff\x06\x00\x00sNaPpY", 10};
inline constexpr size_t kGoBlockSize = 65536;

}  // namespace recordmill::paddle
