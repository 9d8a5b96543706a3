#include "formats/tfrecord/format.h"

#include "base/fail.h"
#include "formats/tfrecord/encoder.h"
#include "formats/tfrecord/framing.h"
#include "layouts/tfds/layout.h"
#include "payloads/example/schema.h"
#include "payloads/example/survey.h"

namespace recordmill {
namespace {

/// Declaring any feature but the raw column says that the payloads are Examples.
bool ExpectsExamples(const OpenOptions& options) {
  return !options.payload.empty() || std::ranges::any_of(options.features, [](const auto& named) {
    return (named.second.key.empty() ? named.first : named.second.key) != "record";
  });
}

class TfRecord final : public RecordFormat {
 public:
  TfRecord()
      : RecordFormat({.name = "tfrecord",
                      .extensions = {".tfrecord", ".tfrecords", ".tfrec", ".tfr", ".record"},
                      .side_files = {".idx", ".tfindex", ".index"},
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
    return found || TfRecordFraming().CountLost(head, false) ? Match::kDamaged : Match::kNo;
  }

  std::optional<Layout> ReadFolder(const std::string& folder, const std::vector<FileInfo>& entries,
                                   const OpenOptions& options) const override {
    return ReadTfdsFolder(folder, entries, options);
  }

  std::unique_ptr<Framing> MakeFraming(const OpenOptions& options) const override {
    return std::make_unique<TfRecordFraming>(ChecksumsInUse(*this, options));
  }

  std::unique_ptr<Survey> MakeSurvey(const OpenOptions& options) const override {
    return MakeExampleSurvey(ExpectsExamples(options));
  }

  std::shared_ptr<const Decoder> MakeDecoder(const DecoderSetup& setup) const override {
    return InferDecoder(setup);
  }

  std::unique_ptr<Encoder> MakeEncoder(const EncoderSetup& setup) const override {
    return MakeTfRecordEncoder(setup);
  }

  std::string IndexVariant(const OpenOptions& options) const override {
    return ExpectsExamples(options) ? "2 examples" : "2";
  }

  bool ServesFeatures(std::string_view findings) const override try {
    return ExampleFindings::Parse(findings).payload == ExampleFindings::kExample;
  } catch (const BadData&) {
    return false;
  }
};

}  // namespace

const RecordFormat& TfRecordFormat() {
  static const TfRecord format;
  return format;
}

}  // namespace recordmill
