#pragma once

#include <string>

#include "contracts/framing.h"

namespace recordmill {

/// A length, its checksum, the payload, and its checksum.
class TfRecordFraming final : public Framing {
 public:
  static constexpr size_t kHeaderSize = 12;
  static constexpr size_t kFooterSize = 4;

  /// Unless `checked`, lengths and payloads are trusted whatever their checksums say.
  explicit TfRecordFraming(bool checked = true) : checked_(checked) {}

  /// Whether `bytes` start with a length and its checksum.
  static bool StartsWithHeader(Bytes bytes);
  /// Whether a file that starts so was written with zeros for its lengths' checksums.
  static bool LacksChecksums(Bytes head, bool whole);
  /// Appends `payload` as one record.
  static void Append(Bytes payload, std::string& out);

  Extent Measure(Bytes bytes, uint64_t offset, bool final) override;
  void Unpack(Bytes frame, uint64_t offset, Payloads& out) const override;
  size_t FindFrame(Bytes bytes, uint64_t offset) const override;
  std::optional<uint64_t> CountLost(Bytes range, uint64_t offset, bool measured) const override;
  uint32_t ExtendCrc32c(Bytes frame, uint32_t so_far) const override;

 private:
  void CheckHeader(Bytes bytes) const;

  bool checked_;
};

}  // namespace recordmill
