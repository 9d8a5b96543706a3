#pragma once

#include <string>

#include "format/framing.h"

namespace recordmill {

/// A length, its checksum, the payload, and its checksum.
class TfRecordFraming final : public Framing {
 public:
  static constexpr size_t kHeaderSize = 12;
  static constexpr size_t kFooterSize = 4;

  /// Whether `bytes` start with a length and its checksum.
  static bool StartsWithHeader(Bytes bytes);
  /// Appends `payload` as one record.
  static void Append(Bytes payload, std::string& out);

  Extent Measure(Bytes bytes, uint64_t offset, bool final) override;
  void Unpack(Bytes frame, uint64_t offset, Payloads& out) const override;
  size_t FindFrame(Bytes bytes, uint64_t offset) const override;
  std::optional<uint64_t> CountLost(Bytes range, bool measured) const override;
  uint32_t ExtendCrc32c(Bytes frame, uint32_t so_far) const override;
};

}  // namespace recordmill
