#include "formats/webdataset/format.h"

#include "formats/webdataset/encoder.h"
#include "formats/webdataset/framing.h"
#include "formats/webdataset/payload.h"
#include "formats/webdataset/tar.h"
#include "io/output.h"

namespace recordmill {
namespace webdataset {
namespace {

/// Leaves out the end marks, since other readers stop at the first, and writes one at the end.
class ArchiveCopier final : public FrameCopier {
 public:
  explicit ArchiveCopier(Output& out) : out_(out) {}

  void Add(Bytes frame, uint64_t /*offset*/, std::span<const Bytes> /*payloads*/) override {
    if (tar::CountZeros(frame) < frame.size()) out_.Write(frame);
  }
  void Finish() override { out_.Write(Buffer::Zeros(tar::kEndMarkSize).bytes()); }

 private:
  Output& out_;
};

class WebDataset final : public RecordFormat {
 public:
  WebDataset()
      : RecordFormat({.name = "webdataset",
                      .extensions = {".tar", ".tgz"},
                      // img2dataset lists its downloads in one of these per shard.
                      .side_files = {".parquet"},
                      .unmarked_codecs = {{".bz2", Compression::kBzip2}},
                      .payloads = {"sample"},
                      .options = {"bytes", "text", "json"},
                      .own_schema = true,
                      .writable = true}) {}

  Match Detect(Bytes head, bool /*whole*/) const override {
    if (head.size() < tar::kBlock) return Match::kNo;
    if (tar::ChecksumMatches(head.data()) && tar::SizeField(head.data())) return Match::kYes;
    return tar::HasMagic(head.data()) ? Match::kDamaged : Match::kNo;
  }

  // Detect() never sees the content of these files, so their names have to tell.
  std::optional<std::string> DataFileOf(const std::string& path,
                                        const OpenOptions& /*options*/) const override {
    return path.ends_with(".tar.bz2") ? std::optional(path) : std::nullopt;
  }

  std::unique_ptr<Framing> MakeFraming(const Shard&, const OpenOptions&) const override {
    return MakeSampleFraming();
  }
  std::unique_ptr<PayloadFormat> MakePayload(const OpenOptions&) const override {
    return MakeSamplePayload();
  }
  std::unique_ptr<FrameCopier> MakeCopier(const Shard&, Output& out) const override {
    return std::make_unique<ArchiveCopier>(out);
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
