#include "codecs/lz4.h"

#include <arrow/util/compression.h>

#include "base/status.h"
#include "base/wire.h"

namespace recordmill {
namespace {

/// A length of 15 goes on in further bytes, for as long as those are 255.
uint64_t ReadLength(ByteReader& in, uint64_t length) {
  bool goes_on = length == 15;
  while (goes_on && !in.done()) {
    const auto byte = in.Fixed<uint8_t>();
    length += byte;
    goes_on = byte == 255;
  }
  return length;
}

}  // namespace

bool DecodeLz4(Bytes block, std::span<uint8_t> out) {
  // This codec has no state, so threads can share it. It is never freed, since they may outlive
  // exit.
  static auto* const codec = Unwrap(arrow::util::Codec::Create(arrow::Compression::LZ4)).release();
  // Most blocks are so small that, without spare room, liblz4 would never use its fast loop.
  const auto room = static_cast<int64_t>(out.size() + kPadding);
  const auto size = codec->Decompress(std::ssize(block), block.data(), room, out.data());
  return size.ok() && *size == std::ssize(out);
}

// A block is a series of sequences: a token with two lengths, literal bytes, and the 2-byte
// distance of a match. The last sequence stops after its literals.
std::optional<size_t> FindLz4End(Bytes bytes, uint64_t size) {
  constexpr uint64_t kShortestMatch = 4;
  ByteReader in(bytes);
  uint64_t produced = 0;
  while (!in.done() && produced <= size) {
    const auto token = in.Fixed<uint8_t>();
    const uint64_t literals = ReadLength(in, token >> 4);
    if (literals > in.left()) break;
    in.Take(literals);
    produced += literals;
    if (produced == size) return bytes.size() - in.left();
    if (in.left() < 2) break;
    in.Take(2);
    produced += kShortestMatch + ReadLength(in, token & 15);
  }
  return std::nullopt;
}

}  // namespace recordmill
