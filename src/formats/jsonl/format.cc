#include "formats/jsonl/format.h"

#include "formats/jsonl/detect.h"
#include "formats/jsonl/encoder.h"
#include "formats/jsonl/framing.h"
#include "payloads/json/payload.h"
#include "payloads/json/survey.h"
#include "payloads/json/text.h"

namespace recordmill {
namespace json {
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
                      .secondary = true}) {
    ChooseParserKernel();
  }

  Match Detect(Bytes head, bool whole) const override { return DetectJson(AsText(head), whole); }

  std::unique_ptr<Framing> MakeFraming(const Shard&, const OpenOptions&) const override {
    return MakeLineFraming();
  }
  std::unique_ptr<PayloadFormat> MakePayload(const OpenOptions&) const override {
    return json::MakePayload(/*are_lines=*/true);
  }
  std::unique_ptr<Encoder> MakeEncoder(const EncoderSetup& setup) const override {
    return MakeLineEncoder(setup);
  }

  // An array's items can be found only from its start.
  bool HasSections(Bytes head) const override { return SkipLead(AsText(head)).starts_with('{'); }
};

}  // namespace
}  // namespace json

const RecordFormat& JsonLinesFormat() {
  static const json::JsonLines format;
  return format;
}

}  // namespace recordmill
