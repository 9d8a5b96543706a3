#include "formats/mxnet/format.h"

#include "base/fail.h"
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

/// Images, SageMaker's records or raw bytes, each with the column `_key`.
class KeyedPayload final : public PayloadFormat {
 public:
  std::unique_ptr<Survey> MakeSurvey(const Shard&, const OpenOptions& options) const override {
    const std::optional<PayloadKind> payload = PayloadNamed(options.payload);
    const bool skip_header = BoolOption(options.options, "skip_header", false);
    if (skip_header && payload != PayloadKind::kInsightFace) {
      WrongCall("option 'skip_header' needs payload='insightface'");
    }
    return MakeRecordSurvey(payload, skip_header);
  }
  std::shared_ptr<const Decoder> MakeDecoder(const DecoderSetup& setup) override {
    return MakeRecordDecoder(setup, idx_files_);
  }
  std::string IndexVariant(const OpenOptions&) const override { return "4"; }

 private:
  ParsedIdxFiles idx_files_;
};

/// Returns the .idx for a copy that keeps only `frames`. Records that the old one does not list get
/// negative keys, below any that it has.
std::string RewriteIdx(const File& old_file, std::span<const MovedFrame> frames) {
  const IdxFile idx(old_file, std::nullopt, false);
  int64_t least = 0;
  for (size_t entry = 0; idx.numeric() && entry < idx.size(); ++entry) {
    least = std::min(least, idx.Number(entry));
  }
  least = std::max(least, INT64_MIN / 2);  // Leaves room to count down from it.
  std::string lines;
  int64_t keyless = 0;
  for (size_t number = 0; number < frames.size(); ++number) {
    const std::optional<size_t> entry = idx.Find(number, frames[number].from);
    if (!entry) ++keyless;
    const std::string key = entry ? idx.Text(*entry) : std::to_string(least - keyless);
    lines += fmt::format("{}\t{}\n", key, frames[number].to);
  }
  if (keyless > 0) {
    Warn(fmt::format("{} has no key for {} of the records; they get negative ones", old_file.path(),
                     keyless));
  }
  return lines;
}

class MxNetRecordIo final : public RecordFormat {
 public:
  MxNetRecordIo()
      : RecordFormat({.name = "mxnet-recordio",
                      .extensions = {".rec"},
                      .companions = {&kIdxCompanion},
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

  std::unique_ptr<Framing> MakeFraming(const Shard&, const OpenOptions& options) const override {
    return std::make_unique<PartFraming>(JointOption(options));
  }

  std::unique_ptr<PayloadFormat> MakePayload(const OpenOptions&) const override {
    return std::make_unique<KeyedPayload>();
  }
  std::string RecoverCompanion(const Companion& idx,
                               std::span<const MovedFrame> frames) const override {
    return RewriteIdx(*idx.file, frames);
  }
};

}  // namespace
}  // namespace mxnet

const RecordFormat& MxNetFormat() {
  static const mxnet::MxNetRecordIo format;
  return format;
}

}  // namespace recordmill
