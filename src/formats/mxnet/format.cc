#include "formats/mxnet/format.h"

#include "base/fail.h"
#include "contracts/upkeep.h"
#include "formats/mxnet/decoder.h"
#include "formats/mxnet/encoder.h"
#include "formats/mxnet/framing.h"
#include "formats/mxnet/idx_file.h"
#include "formats/mxnet/layout.h"
#include "formats/mxnet/survey.h"

namespace recordmill {
namespace mxnet {
namespace {

Joint JointOption(const OpenOptions& options) {
  const std::string parts = TextOption(options.options, "parts", "");
  if (parts.empty()) return Joint::kTell;
  if (parts == "dmlc") return Joint::kMagic;
  if (parts == "sagemaker") return Joint::kPlain;
  WrongCall("option 'parts' must be 'dmlc' or 'sagemaker', not '{}'", parts);
}

class MxNetRecordIo final : public RecordFormat, public OffsetListing {
 public:
  MxNetRecordIo()
      : RecordFormat({.name = "mxnet-recordio",
                      .extensions = {".rec"},
                      .side_files = {".idx", ".lst"},
                      .payloads = {"image", "insightface", "sagemaker", "raw"},
                      .options = {"idx", "parts", "skip_header"},
                      .own_schema = true,
                      .writable = true}) {}

  std::unique_ptr<Encoder> MakeEncoder(const EncoderSetup& setup) const override {
    return mxnet::MakeEncoder(setup);
  }

  Match Detect(Bytes head, bool /*whole*/) const override {
    if (head.size() < sizeof(kMagic) || Load<uint32_t>(head.data()) != kMagic) return Match::kNo;
    return head.size() >= kPartHeaderSize && CouldStartRecord(head) ? Match::kYes : Match::kDamaged;
  }

  std::unique_ptr<Framing> MakeFraming(const OpenOptions& options) const override {
    return std::make_unique<PartFraming>(JointOption(options));
  }

  std::unique_ptr<Survey> MakeSurvey(const OpenOptions& options) const override {
    const std::optional<Payload> payload = PayloadNamed(options.payload);
    const bool skip_header = BoolOption(options.options, "skip_header", false);
    if (skip_header && payload != Payload::kInsightFace) {
      WrongCall("option 'skip_header' needs payload='insightface'");
    }
    return MakeRecordSurvey(payload, skip_header);
  }

  std::shared_ptr<const Decoder> MakeDecoder(const DecoderSetup& setup) const override {
    return MakeRecordDecoder(setup);
  }

  std::string IndexVariant(const OpenOptions& /*options*/) const override { return "4"; }

  std::string ListingPath(const std::string& path) const override { return IdxPathFor(path); }

  std::string Relist(const File& listing, std::span<const MovedFrame> frames) const override {
    const IdxFile idx(listing, std::nullopt, false);
    std::string lines;
    int64_t least = 0;
    for (size_t entry = 0; idx.numeric() && entry < idx.size(); ++entry)
      least = std::min(least, idx.Number(entry));
    least = std::max(least, INT64_MIN / 2);
    int64_t keyless = 0;
    for (size_t number = 0; const MovedFrame& frame : frames) {
      const std::optional<size_t> entry = idx.Find(number++, frame.from);
      lines += fmt::format("{}\t{}\n", entry ? idx.Text(*entry) : std::to_string(least - ++keyless),
                           frame.to);
    }
    if (keyless > 0) {
      Warn(fmt::format("{} has no key for {} of the records; they get negative ones",
                       listing.path(), keyless));
    }
    return lines;
  }
};

}  // namespace
}  // namespace mxnet

const RecordFormat& MxNetFormat() {
  static const mxnet::MxNetRecordIo format;
  return format;
}

}  // namespace recordmill
