#pragma once

#include "contracts/framing.h"

namespace recordmill::vor {

/// The first frame is the file's header, which is its own payload. Each later frame is a record: a
/// length, a decompressed size and an LZ4 block.
class CaptureFraming final : public Framing {
 public:
  Extent Measure(Bytes bytes, uint64_t offset, bool final) override;
  void Unpack(Bytes frame, uint64_t offset, Payloads& out) const override;
  size_t FindFrame(Bytes bytes, uint64_t offset) const override;
};

}  // namespace recordmill::vor
