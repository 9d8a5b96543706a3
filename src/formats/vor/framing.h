#pragma once

#include "contracts/framing.h"

namespace recordmill::vor {

/// The header, whose payload is itself, and then records: a length, a size and an LZ4 block.
class CaptureFraming final : public Framing {
 public:
  Extent Measure(Bytes bytes, uint64_t offset, bool final) override;
  void Unpack(Bytes frame, uint64_t offset, Payloads& out) const override;
  size_t FindFrame(Bytes bytes, uint64_t offset) const override;
};

}  // namespace recordmill::vor
