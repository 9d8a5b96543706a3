#include "formats/vor/format.h"

#include "formats/vor/decoder.h"
#include "formats/vor/framing.h"
#include "formats/vor/survey.h"

namespace recordmill {
namespace {

class FramePayload final : public PayloadFormat {
 public:
  std::unique_ptr<Survey> MakeSurvey(const Shard&, const OpenOptions&) const override {
    return vor::MakeCaptureSurvey();
  }
  std::shared_ptr<const Decoder> MakeDecoder(const DecoderSetup& setup) override {
    return vor::MakeFrameDecoder(setup);
  }
  std::string IndexVariant(const OpenOptions&) const override { return "3"; }
};

class Vor final : public RecordFormat {
 public:
  Vor()
      : RecordFormat({.name = "vor",
                      .extensions = {".vor"},
                      .payloads = {"frame"},
                      .own_schema = true,
                      .open_ended = true}) {}

  Match Detect(Bytes head, bool /*whole*/) const override {
    return AsText(head).starts_with(vor::kMagic) ? Match::kYes : Match::kNo;
  }

  std::unique_ptr<Framing> MakeFraming(const Shard&, const OpenOptions&) const override {
    return std::make_unique<vor::CaptureFraming>();
  }
  std::unique_ptr<PayloadFormat> MakePayload(const OpenOptions&) const override {
    return std::make_unique<FramePayload>();
  }
};

}  // namespace

const RecordFormat& VorFormat() {
  static const Vor format;
  return format;
}

}  // namespace recordmill
