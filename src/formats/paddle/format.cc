#include "formats/paddle/format.h"

#include "base/dump_json.h"
#include "base/fail.h"
#include "base/limits.h"
#include "formats/paddle/chunk.h"
#include "formats/paddle/encoder.h"
#include "payloads/tensor/payload.h"

namespace recordmill {
namespace paddle {
namespace {

class ChunkFraming final : public Framing {
 public:
  Extent Measure(Bytes bytes, uint64_t /*offset*/, bool /*final*/) override {
    if (bytes.size() < kHeaderSize) {
      if (!CouldStartChunk(bytes)) Corrupt("a chunk does not start with the magic number");
      return {Extent::kIncomplete, 0};
    }
    const uint64_t size = kHeaderSize + ReadHeader(bytes, max_bytes_).body_size;
    return {size <= bytes.size() ? Extent::kFrame : Extent::kIncomplete, size};
  }

  void Unpack(Bytes frame, uint64_t /*offset*/, Payloads& out) const override {
    UnpackChunk(frame, max_bytes_, out);
  }

  size_t FindFrame(Bytes bytes, uint64_t /*offset*/) const override {
    const std::string_view text = AsText(bytes);
    size_t at = text.find(kMagic[0]);
    while (at < text.size() && !CouldStartChunk(bytes.subspan(at))) {
      at = text.find(kMagic[0], at + 1);
    }
    return std::min(at, text.size());
  }

  // No checksum covers the count, so it is believed only where the body is what is broken.
  std::optional<uint64_t> CountLost(Bytes range, uint64_t /*offset*/,
                                    bool measured) const override {
    const auto header = measured ? PeekHeader(range) : std::nullopt;
    if (!header || BodyChecksum(header->dialect, range.subspan(kHeaderSize)) == header->checksum) {
      return std::nullopt;
    }
    return header->count;
  }

  static bool CouldStartChunk(Bytes bytes) {
    if (bytes.size() >= kHeaderSize) return PeekHeader(bytes).has_value();
    return kMagic.starts_with(AsText(bytes).substr(0, kMagic.size()));
  }

 private:
  uint64_t max_bytes_ = kMaxRecordBytes.value();
};

// The dialect and codec of the first chunk. Each chunk names its own, but writers keep to one.
std::string Metadata(std::span<const SurveyedShard> shards) {
  const auto first = std::ranges::find_if(shards, [](const auto& one) { return one.rows > 0; });
  if (first == shards.end() || first->shard->file == nullptr) return "{}";
  const std::string head = ReadHead(*first->shard->file, kHeaderSize + kFluidSignature.size());
  const auto header = head.size() < kHeaderSize ? std::nullopt : PeekHeader(AsBytes(head));
  if (!header) return "{}";
  return DumpJson({{"dialect", kDialectNames[static_cast<size_t>(header->dialect)]},
                   {"codec", kCodecNames[static_cast<size_t>(header->codec)]}});
}

class PaddleRecordIo final : public RecordFormat {
 public:
  PaddleRecordIo()
      : RecordFormat({.name = "paddle-recordio",
                      .extensions = {".recordio"},
                      .payloads = {"tensors", "raw"},
                      .checksums = true,
                      .own_schema = true,
                      .divisible = true,
                      .writable = true}) {}

  std::unique_ptr<Encoder> MakeEncoder(const EncoderSetup& setup) const override {
    return paddle::MakeEncoder(setup);
  }

  Match Detect(Bytes head, bool /*whole*/) const override {
    if (!AsText(head).starts_with(kMagic)) return Match::kNo;
    return head.size() >= kHeaderSize && PeekHeader(head) ? Match::kYes : Match::kDamaged;
  }

  std::unique_ptr<Framing> MakeFraming(const Shard&, const OpenOptions&) const override {
    return std::make_unique<ChunkFraming>();
  }
  std::unique_ptr<PayloadFormat> MakePayload(const OpenOptions&) const override {
    return tensor::MakePayload(Metadata);
  }
  uint64_t ChunkBytes(const OpenOptions& /*options*/, bool /*compressed*/) const override {
    return 0;
  }
};

}  // namespace
}  // namespace paddle

const RecordFormat& PaddleFormat() {
  static const paddle::PaddleRecordIo format;
  return format;
}

}  // namespace recordmill
