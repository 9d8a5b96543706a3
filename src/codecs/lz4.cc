#include "codecs/lz4.h"

namespace recordmill {
namespace {

constexpr size_t kStep = 16;
constexpr size_t kShortestMatch = 4;
constexpr size_t kMoreFollows = 15;

/// Adds the bytes that continue a length of 15. False if they run off the end.
bool ExtendLength(const uint8_t*& in, const uint8_t* end, size_t& length) {
  while (in != end) {
    length += *in;
    if (*in++ != 255) return true;
  }
  return false;
}

/// May write up to kStep bytes too many. `from` is at least kStep before `to`, or apart from it.
void CopyInSteps(uint8_t* to, const uint8_t* from, size_t size) {
  size_t at = 0;
  do {
    std::memcpy(to + at, from + at, kStep);
    at += kStep;
  } while (at < size);
}

void CopyMatch(uint8_t* to, size_t distance, size_t size) {
  const uint8_t* from = to - distance;
  if (distance >= kStep) {
    CopyInSteps(to, from, size);
  } else if (distance == 1) {
    const uint8_t byte = *from;
    for (size_t at = 0; at < size; at += kStep) std::memset(to + at, byte, kStep);
  } else if (size <= distance) {
    std::memmove(to, from, kStep);
  } else {
    for (size_t at = 0; at < size; ++at) to[at] = from[at];
  }
}

}  // namespace

std::optional<size_t> DecodeLz4(Bytes bytes, std::span<uint8_t> out) {
  const uint8_t* in = bytes.data();
  const uint8_t* const in_end = in + bytes.size();
  uint8_t* to = out.data();
  uint8_t* const to_end = to + out.size();
  while (in != in_end) {
    const uint8_t token = *in++;
    size_t literals = token >> 4;
    if (literals == kMoreFollows && !ExtendLength(in, in_end, literals)) break;
    if (literals > static_cast<size_t>(in_end - in)) break;
    if (literals > static_cast<size_t>(to_end - to)) break;
    CopyInSteps(to, in, literals);
    in += literals;
    to += literals;
    if (to == to_end) return in - bytes.data();

    if (in_end - in < 2) break;
    const size_t distance = Load<uint16_t>(in);
    in += 2;
    size_t match = token & 15;
    if (match == kMoreFollows && !ExtendLength(in, in_end, match)) break;
    match += kShortestMatch;
    if (distance == 0 || distance > static_cast<size_t>(to - out.data())) break;
    if (match > static_cast<size_t>(to_end - to)) break;
    CopyMatch(to, distance, match);
    to += match;
  }
  return std::nullopt;
}

}  // namespace recordmill
