#include "formats/ctf/format.h"

#include "base/fail.h"
#include "formats/ctf/decoder.h"
#include "formats/ctf/detect.h"
#include "formats/ctf/encoder.h"
#include "formats/ctf/framing.h"
#include "formats/ctf/stream_spec.h"
#include "formats/ctf/survey.h"

namespace recordmill {
namespace ctf {
namespace {

class SequencePayload final : public PayloadFormat {
 public:
  std::unique_ptr<Survey> MakeSurvey(const Shard&, const OpenOptions& options) const override {
    return MakeSequenceSurvey(Syntax::From(options.options), NeedsInference(options));
  }
  std::shared_ptr<const Decoder> MakeDecoder(const DecoderSetup& setup) override {
    return MakeSequenceDecoder(setup);
  }
  std::string IndexVariant(const OpenOptions& options) const override {
    return NeedsInference(options) ? "4 inferred" : "2 declared";
  }
  bool ServesFeatures(std::string_view /*findings*/) const override { return true; }
};

class CntkText final : public RecordFormat {
 public:
  CntkText()
      : RecordFormat({.name = "ctf",
                      .extensions = {".ctf"},
                      .options = {"chunk_size", "keys", "main_stream", "precision",
                                  "skip_sequence_ids", "stream_prefix", "strict"},
                      .writable = true}) {}

  std::unique_ptr<Encoder> MakeEncoder(const EncoderSetup& setup) const override {
    return ctf::MakeEncoder(setup);
  }

  Match Detect(Bytes head, bool whole) const override { return DetectText(AsText(head), whole); }

  std::unique_ptr<Framing> MakeFraming(const Shard&, const OpenOptions& options) const override {
    return MakeSequenceFraming(Syntax::From(options.options));
  }

  std::unique_ptr<PayloadFormat> MakePayload(const OpenOptions&) const override {
    return std::make_unique<SequencePayload>();
  }

  uint64_t ChunkBytes(const OpenOptions& options, bool compressed) const override {
    const uint64_t size =
        NumberOption(options.options, "chunk_size", RecordFormat::ChunkBytes(options, compressed));
    if (size == 0) WrongCall("option 'chunk_size' must be at least 1");
    return size;
  }
};

}  // namespace
}  // namespace ctf

const RecordFormat& CtfFormat() {
  static const ctf::CntkText format;
  return format;
}

}  // namespace recordmill
