#include "formats/vor/framing.h"

#include "base/fail.h"
#include "base/limits.h"
#include "codecs/lz4.h"
#include "formats/vor/records.h"

namespace recordmill::vor {
namespace {

/// The two numbers before a record's block.
struct Prefix {
  static constexpr size_t kSize = 2 * sizeof(uint32_t);

  explicit Prefix(const uint8_t* at)
      : length(Load<uint32_t>(at)), size(Load<uint32_t>(at + sizeof(uint32_t))) {}

  uint64_t frame_size() const { return sizeof(uint32_t) + uint64_t{length}; }
  bool plausible() const {
    return size > 0 && frame_size() > kSize && Lz4SizesAgree(frame_size() - kSize, size);
  }
  void Check() const {
    if (!plausible()) Corrupt("a record of {} bytes cannot unpack to {}", length, size);
    // The limit is looked up in the environment, which would cost more than a usual record does.
    if (size > 4 * kKiB) kMaxRecordBytes.Check("a record", size);
  }

  uint32_t length;
  uint32_t size;
};

/// With no checksum, a length that damage has raised looks like a cut tail, and would hide every
/// later frame. It gives itself away by a block that ends too soon.
void CheckCutTail(Bytes bytes, const Prefix& prefix) {
  const Bytes block = bytes.subspan(Prefix::kSize);
  if (prefix.size > 255 * block.size()) return;
  const std::optional<size_t> used = FindLz4End(block, prefix.size);
  if (!used) return;
  Buffer body(prefix.size);
  if (DecodeLz4(block.first(*used), {body.data(), body.size()})) {
    Corrupt("a record claims {} bytes, but ends after {}", prefix.length, *used + sizeof(uint32_t));
  }
}

}  // namespace

Extent CaptureFraming::Measure(Bytes bytes, uint64_t offset, bool /*final*/) {
  if (offset == 0) {
    const size_t size = MeasureHeader(bytes);
    return {size == 0 ? Extent::kIncomplete : Extent::kFrame, size};
  }
  if (bytes.size() < Prefix::kSize) return {Extent::kIncomplete, 0};
  const Prefix prefix(bytes.data());
  prefix.Check();
  if (prefix.frame_size() <= bytes.size()) return {Extent::kFrame, prefix.frame_size()};
  CheckCutTail(bytes, prefix);
  return {Extent::kIncomplete, prefix.frame_size()};
}

void CaptureFraming::Unpack(Bytes frame, uint64_t offset, Payloads& out) const {
  if (offset == 0) {
    if (MeasureHeader(frame) != frame.size()) Corrupt("the header has changed its size");
    out.Add(frame);
    return;
  }
  if (frame.size() < Prefix::kSize || Prefix(frame.data()).frame_size() != frame.size()) {
    Corrupt("the record has changed its length");
  }
  const Prefix prefix(frame.data());
  prefix.Check();
  const Bytes block = frame.subspan(Prefix::kSize);
  const std::span body(out.Allocate(prefix.size), prefix.size);
  if (!DecodeLz4(block, body)) Corrupt("the record's LZ4 block is broken");
  out.Add(body);
}

size_t CaptureFraming::FindFrame(Bytes bytes, uint64_t /*offset*/) const {
  // Chance agreement of two large numbers is common, and each would be read to its end.
  constexpr uint32_t kLargestLikely = kMiB;
  size_t at = 0;
  for (; at + Prefix::kSize <= bytes.size(); ++at) {
    const Prefix prefix(&bytes[at]);
    if (prefix.size <= kLargestLikely && prefix.plausible()) break;
  }
  return at;
}

}  // namespace recordmill::vor
