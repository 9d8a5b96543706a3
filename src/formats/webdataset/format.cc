#include "formats/webdataset/format.h"

#include "formats/webdataset/encoder.h"
#include "formats/webdataset/framing.h"
#include "formats/webdataset/payload.h"
#include "formats/webdataset/tar.h"

namespace recordmill {
namespace webdataset {
namespace {

class WebDataset final : public RecordFormat {
 public:
  WebDataset()
      : RecordFormat({.name = "webdataset",
                      .extensions = {".tar", ".tgz"},
                      // img2dataset lists its downloads in one of these per shard.
                      .side_files = {".parquet"},
                      .payloads = {"sample"},
                      .options = {"bytes", "text", "json"},
                      .own_schema = true,
                      .writable = true}) {}

  Match Detect(Bytes head, bool /*whole*/) const override {
    if (head.size() < tar::kBlock) return Match::kNo;
    if (tar::ChecksumMatches(head.data()) && tar::SizeField(head.data())) return Match::kYes;
    return tar::HasMagic(head.data()) ? Match::kDamaged : Match::kNo;
  }

  std::unique_ptr<Framing> MakeFraming(const Shard&, const OpenOptions&) const override {
    return MakeSampleFraming();
  }
  std::unique_ptr<PayloadFormat> MakePayload(const OpenOptions&) const override {
    return MakeSamplePayload();
  }
  std::unique_ptr<Encoder> MakeEncoder(const EncoderSetup& setup) const override {
    return MakeSampleEncoder(setup);
  }
};

}  // namespace
}  // namespace webdataset

const RecordFormat& WebDatasetFormat() {
  static const webdataset::WebDataset format;
  return format;
}

}  // namespace recordmill
