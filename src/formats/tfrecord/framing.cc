#include "formats/tfrecord/framing.h"

#include "base/checksum.h"
#include "base/crc_join.h"
#include "base/fail.h"

namespace recordmill {
namespace {

constexpr size_t kOverhead = TfRecordFraming::kHeaderSize + TfRecordFraming::kFooterSize;

Bytes PayloadOf(Bytes frame) {
  return frame.subspan(TfRecordFraming::kHeaderSize, frame.size() - kOverhead);
}

bool PayloadIsSound(Bytes frame) {
  return MaskCrc(Crc32c(PayloadOf(frame))) == Load<uint32_t>(frame.last(4).data());
}

[[noreturn]] void RefuseChecksum(std::string_view of, const uint8_t* stored, uint64_t length) {
  // Where the length is zero too, it is more likely a hole in the file.
  if (Load<uint32_t>(stored) != 0 || length == 0) {
    Corrupt("the checksum of the record's {} does not match", of);
  }
  Corrupt(
      "the checksum of the record's {} does not match: it is zero. If the writer left the "
      "checksums out, read the file with options={{\"checksums\": False}}, or --option "
      "checksums=false",
      of);
}

}  // namespace

bool TfRecordFraming::LacksChecksums(Bytes head, bool whole) {
  // Twelve bytes that are mostly zero say little. It takes three records, some that end with the
  // file, or a payload that starts as an Example does.
  constexpr uint8_t kExampleStart = 0x0A;
  size_t headers = 0;
  size_t at = 0;
  while (at + kHeaderSize <= head.size()) {
    const auto length = Load<uint64_t>(&head[at]);
    if (length > UINT32_MAX || Load<uint32_t>(&head[at + 8]) != 0) break;
    const Bytes rest = head.subspan(at + kHeaderSize);
    if (length > 0 && !rest.empty() && rest[0] == kExampleStart) return true;
    if (length > 0) ++headers;
    at += length + kOverhead;
  }
  return headers > 2 || (headers > 0 && whole && at == head.size());
}

void TfRecordFraming::CheckHeader(Bytes bytes) const {
  if (bytes.size() < kHeaderSize) Corrupt("the record's length is not the one that was indexed");
  if (checked_ && !StartsWithHeader(bytes)) {
    RefuseChecksum("length", &bytes[8], Load<uint64_t>(bytes.data()));
  }
}

bool TfRecordFraming::StartsWithHeader(Bytes bytes) {
  return bytes.size() >= kHeaderSize &&
         MaskCrc(Crc32c(bytes.first(8))) == Load<uint32_t>(&bytes[8]);
}

void TfRecordFraming::Append(Bytes payload, std::string& out) {
  AppendFixed<uint64_t>(out, payload.size());
  AppendFixed(out, MaskCrc(Crc32c(AsBytes(out).last(8))));
  out += AsText(payload);
  AppendFixed(out, MaskCrc(Crc32c(payload)));
}

Extent TfRecordFraming::Measure(Bytes bytes, uint64_t /*offset*/, bool /*final*/) {
  if (bytes.size() < kHeaderSize) return {Extent::kIncomplete, 0};
  CheckHeader(bytes);
  const uint64_t size = std::min(Load<uint64_t>(bytes.data()), UINT64_MAX - kOverhead) + kOverhead;
  return {size <= bytes.size() ? Extent::kFrame : Extent::kIncomplete, size};
}

void TfRecordFraming::Unpack(Bytes frame, uint64_t /*offset*/, Payloads& out) const {
  CheckHeader(frame);
  if (frame.size() < kOverhead || Load<uint64_t>(frame.data()) != frame.size() - kOverhead) {
    Corrupt("the record's length is not the one that was indexed");
  }
  if (checked_ && !PayloadIsSound(frame)) {
    RefuseChecksum("payload", frame.last(kFooterSize).data(), frame.size());
  }
  out.Add(PayloadOf(frame));
}

size_t TfRecordFraming::FindFrame(Bytes bytes, uint64_t /*offset*/) const {
  size_t at = 0;
  for (; at + kHeaderSize <= bytes.size(); ++at) {
    // No record has a terabyte, and no length has a checksum of zero; so few places need a CRC.
    if (Load<uint64_t>(&bytes[at]) >> 40 != 0 || Load<uint32_t>(&bytes[at + 8]) == 0) continue;
    if (StartsWithHeader(bytes.subspan(at))) break;
  }
  return at;
}

std::optional<uint64_t> TfRecordFraming::CountLost(Bytes range, uint64_t /*offset*/,
                                                   bool measured) const {
  // A sound payload that fills the range shows that only one header was hit.
  if (measured || (range.size() >= kOverhead && PayloadIsSound(range))) return 1;
  return std::nullopt;
}

uint32_t TfRecordFraming::ExtendCrc32c(Bytes frame, uint32_t so_far) const {
  if (!checked_) return Crc32c(frame, so_far);
  const Bytes footer = frame.last(kFooterSize);
  const uint32_t of_payload = std::rotl(Load<uint32_t>(footer.data()) - MaskCrc(0), 15);
  so_far = Crc32c(frame.first(kHeaderSize), so_far);
  return Crc32c(footer, JoinCrc32c(so_far, of_payload, frame.size() - kOverhead));
}

}  // namespace recordmill
