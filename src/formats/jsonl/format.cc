#include "formats/jsonl/format.h"

#include "payloads/json/decoder.h"
#include "formats/jsonl/encoder.h"
#include "formats/jsonl/framing.h"
#include "payloads/json/shape.h"
#include "payloads/json/survey.h"
#include "payloads/json/text.h"

namespace recordmill {
namespace jsonl {
namespace {

class JsonLines final : public RecordFormat {
 public:
  JsonLines()
      : RecordFormat({.name = "jsonl",
                      .extensions = {".jsonl", ".ndjson", ".jsonlines", ".json"},
                      .payloads = {"json"},
                      .options = {"json"},
                      .own_schema = true,
                      .writable = true,
                      .secondary = true,
                      .takes_json = true}) {
    ChooseParserKernel();
  }

  Match Detect(Bytes head, bool whole) const override { return DetectJson(AsText(head), whole); }

  std::unique_ptr<Framing> MakeFraming(const OpenOptions&) const override {
    return MakeLineFraming();
  }
  std::unique_ptr<Survey> MakeSurvey(const OpenOptions&) const override {
    return MakeShapeSurvey();
  }
  std::shared_ptr<const Decoder> MakeDecoder(const DecoderSetup& setup) const override {
    return MakeObjectDecoder(setup);
  }
  std::unique_ptr<Encoder> MakeEncoder(const EncoderSetup& setup) const override {
    return MakeLineEncoder(setup);
  }

  std::string IndexVariant(const OpenOptions&) const override { return "1"; }

  // An array's items can be found only from its start.
  bool HasSections(Bytes head) const override { return SkipLead(AsText(head)).starts_with('{'); }

  std::string JoinFindings(std::span<const std::string> sections) const override {
    Findings all;
    for (const std::string& section : sections) all.Append(Findings::Parse(section));
    return all.Serialize();
  }
};

}  // namespace
}  // namespace jsonl

const RecordFormat& JsonLinesFormat() {
  static const jsonl::JsonLines format;
  return format;
}

}  // namespace recordmill
