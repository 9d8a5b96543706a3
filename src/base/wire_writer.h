#pragma once

// Writes protobuf fields whose tags fit in one byte. The Put functions write at a pointer, for
// which the caller has made room, and return the end. The Append functions grow a Buffer.

#include <bit>

#include "base/buffer.h"
#include "base/wire.h"

namespace recordmill {

inline constexpr size_t kLongestVarint = 10;

/// The bit width divided by 7 and rounded up. 9/64 is close enough to 1/7 for widths up to 64.
constexpr size_t VarintSize(uint64_t value) { return (std::bit_width(value | 1) * 9 + 64) / 64; }

/// May overwrite all the kLongestVarint bytes from `at`, even if the varint is shorter.
inline uint8_t* PutVarint(uint8_t* at, uint64_t value) {
  // Lengths in real data are unpredictable, so this has no branch on them: seven bits go into each
  // of eight bytes, and all but the last byte in use get their top bit. The three steps
  // split 56 bits into groups of 28, 14 and 7, which is JoinVarintBits() in reverse.
  uint64_t bytes = (value & 0x0FFFFFFF) | (value & 0x00FFFFFFF0000000) << 4;
  bytes = (bytes & 0x00003FFF00003FFF) | (bytes & 0x0FFFC0000FFFC000) << 2;
  bytes = (bytes & 0x007F007F007F007F) | (bytes & 0x3F803F803F803F80) << 1;
  const size_t size = VarintSize(value);
  if (size > 8) {
    Store(at, bytes | 0x8080808080808080);
    Store(at + 8, static_cast<uint16_t>(value >> 56 | 0x100));
  } else {
    Store(at, bytes | uint64_t{0x0080808080808080} >> (64 - 8 * size));
  }
  return at + size;
}

/// The size of a field that holds `size` bytes.
constexpr size_t SizedFieldSize(size_t size) { return 1 + VarintSize(size) + size; }

/// Writes the tag and length of a field that holds `size` bytes.
inline uint8_t* PutFieldHead(uint8_t* at, uint8_t tag, size_t size) {
  at[0] = tag;
  at[1] = static_cast<uint8_t>(size);
  return size < 0x80 ? at + 2 : PutVarint(at + 1, size);
}

inline uint8_t* PutSizedField(uint8_t* at, uint8_t tag, Bytes bytes) {
  return std::ranges::copy(bytes, PutFieldHead(at, tag, bytes.size())).out;
}

inline void AppendSizedField(Buffer& out, uint8_t tag, Bytes bytes) {
  PutSizedField(out.Room(SizedFieldSize(bytes.size())), tag, bytes);
  out.Advance(SizedFieldSize(bytes.size()));
}

inline void AppendVarint(Buffer& out, uint64_t value) {
  PutVarint(out.Room(kLongestVarint), value);
  out.Advance(VarintSize(value));
}

/// Appends a field whose content is whatever `fill` appends to `out`. The length comes first but is
/// known last, so `guess` bytes are left for it. If that turns out wrong, the content is moved.
template <typename Fill>
void AppendMessage(Buffer& out, uint8_t tag, Fill&& fill, size_t guess = 1) {
  const size_t start = out.size() + 1;
  *out.Extend(1 + guess) = tag;
  fill();
  const size_t size = out.size() - start - guess;
  const size_t needed = VarintSize(size);
  if (needed != guess) {
    out.Room(kLongestVarint);
    std::memmove(out.data() + start + needed, out.data() + start + guess, size);
    out.Resize(start + needed + size);
  }
  // PutVarint() could overwrite the start of the content.
  uint8_t* at = out.data() + start;
  size_t left = size;
  for (; left >= 0x80; left >>= 7) *at++ = static_cast<uint8_t>(left | 0x80);
  *at = static_cast<uint8_t>(left);
}

}  // namespace recordmill
