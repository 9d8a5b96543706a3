#include "formats/tfrecord/format.h"

#include "formats/tfrecord/encoder.h"
#include "formats/tfrecord/framing.h"
#include "payloads/example/payload.h"

namespace recordmill {
namespace {

class TfRecord final : public RecordFormat {
 public:
  TfRecord()
      : RecordFormat({.name = "tfrecord",
                      .extensions = {".tfrecord", ".tfrecords", ".tfrec", ".tfr", ".record"},
                      .payloads = {"example", "sequence_example"},
                      .options = {"checksums", "mark_no_kind"},
                      .checksums = true,
                      .divisible = true,
                      .writable = true}) {}

  Match Detect(Bytes head, bool whole) const override {
    if (TfRecordFraming::StartsWithHeader(head)) return Match::kYes;
    if (TfRecordFraming::LacksChecksums(head, whole)) return Match::kDamaged;
    // A first header that is cut or hit still shows by the zeros in its length, or by a later one.
    const Bytes high = head.subspan(std::min<size_t>(head.size(), 4));
    const bool small_length = AsText(high).starts_with(std::string_view("\0\0\0\0", 4));
    if (whole && head.size() < TfRecordFraming::kHeaderSize) {
      return small_length ? Match::kDamaged : Match::kNo;
    }
    const size_t next = TfRecordFraming().FindFrame(head, 0);
    const bool found = TfRecordFraming::StartsWithHeader(head.subspan(next));
    return found || TfRecordFraming().CountLost(head, 0, false) ? Match::kDamaged : Match::kNo;
  }

  std::unique_ptr<Framing> MakeFraming(const Shard&, const OpenOptions& options) const override {
    return std::make_unique<TfRecordFraming>(ChecksumsInUse(*this, options));
  }
  std::unique_ptr<PayloadFormat> MakePayload(const OpenOptions&) const override {
    return MakeExamplePayload();
  }
  std::unique_ptr<Encoder> MakeEncoder(const EncoderSetup& setup) const override {
    return MakeTfRecordEncoder(setup);
  }
};

}  // namespace

const RecordFormat& TfRecordFormat() {
  static const TfRecord format;
  return format;
}

}  // namespace recordmill
