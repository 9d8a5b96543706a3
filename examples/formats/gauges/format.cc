// The format that docs/adding-a-format.md builds. A file is a magic number and then frames, each
// with one float32 per gauge and a CRC-32C. A companion file names the gauges.

#include "formats/gauges/format.h"

#include <sstream>

#include "base/fail.h"
#include "payloads/column_decoder.h"

namespace recordmill {
namespace {

constexpr std::string_view kMagic = "GAUGES1\n";

std::string NamesPathFor(std::string shard_path) { return shard_path.append(".names"); }

constexpr CompanionKind kNames{.ending = ".names", .path_for = NamesPathFor, .affects_index = true};

std::vector<std::string> ReadNames(const Shard& shard) {
  const std::shared_ptr<const File> file = shard.FindCompanion(kNames);
  if (file == nullptr) Fail(Kind::kNotFound, {shard.path}, "its .names file is missing");
  if (file->size() > kMiB) Fail(Kind::kLimit, {file->path()}, "it is larger than 1 MiB");
  std::istringstream text(ReadHead(*file, file->size()));
  std::vector<std::string> names;
  for (std::string name; text >> name;) names.push_back(name);
  if (names.empty()) Fail(Kind::kCorrupt, {file->path()}, "it names no gauge");
  return names;
}

uint64_t FrameSize(const Shard& shard) {
  return ReadNames(shard).size() * sizeof(float) + sizeof(uint32_t);
}

class GaugeFraming final : public Framing {
 public:
  explicit GaugeFraming(uint64_t frame_size) : frame_size_(frame_size) {}

  Extent Measure(Bytes bytes, uint64_t offset, bool /*final*/) override {
    const uint64_t size = offset == 0 ? kMagic.size() : frame_size_;
    if (bytes.size() < size) return {Extent::kIncomplete, size};
    if (offset > 0) return {Extent::kFrame, size};
    if (!AsText(bytes).starts_with(kMagic)) Corrupt("the magic number is wrong");
    return {Extent::kFiller, size};
  }

  void Unpack(Bytes frame, uint64_t /*offset*/, Payloads& out) const override {
    if (frame.size() != frame_size_) Corrupt("the record's size is not the one that was indexed");
    const Bytes values = frame.first(frame_size_ - sizeof(uint32_t));
    if (Crc32c(values) != Load<uint32_t>(&frame[values.size()])) {
      Corrupt("the record's checksum does not match");
    }
    out.Add(values);
  }

  size_t FindFrame(Bytes bytes, uint64_t offset) const override {
    uint64_t next = kMagic.size();
    if (offset > next) next += CeilDiv(offset - next, frame_size_) * frame_size_;
    return std::min<uint64_t>(next - offset, bytes.size());
  }

 private:
  uint64_t frame_size_;
};

struct GaugeReader {
  struct Column {
    std::shared_ptr<arrow::Field> field;
    size_t offset;  // Of its value in each payload.
  };

  std::vector<ArrayPtr> Read(const std::vector<Column>& columns, std::span<const Row> rows) const {
    std::vector<ArrayPtr> arrays;
    for (const Column& column : columns) {
      Buffer values;
      for (const Row& row : rows) values.Push(Load<float>(&row.payload[column.offset]));
      arrays.push_back(NumberArray(arrow::float32(), std::move(values)));
    }
    return arrays;
  }
};

class GaugePayload final : public PayloadFormat {
 public:
  bool NeedsSurvey() const override { return false; }
  std::unique_ptr<Survey> MakeSurvey(const Shard&, const OpenOptions&) const override {
    return std::make_unique<EmptySurvey>();
  }
  std::string IndexVariant(const OpenOptions&) const override { return "1"; }

  std::shared_ptr<const Decoder> MakeDecoder(const DecoderSetup& setup) override {
    const std::vector<std::string> names = ReadNames(*setup.shards.front().shard);
    for (const SurveyedShard& other : setup.shards) {
      if (ReadNames(*other.shard) == names) continue;
      Fail(Kind::kSchema, {other.shard->path}, "its gauges differ from those of the first file");
    }
    std::vector<GaugeReader::Column> columns;
    for (size_t i = 0; i < names.size(); ++i) {
      columns.push_back({arrow::field(names[i], arrow::float32(), false), i * sizeof(float)});
    }
    return std::make_shared<ColumnDecoder<GaugeReader>>(GaugeReader(), std::move(columns),
                                                        Description{.payload = "readings"});
  }
};

class GaugeLocator final : public Locator {
 public:
  explicit GaugeLocator(const Shard& shard)
      : file_size_(shard.file->size()), frame_size_(FrameSize(shard)) {}

  std::optional<StoredFrame> NextFrame() override {
    if (offset_ == file_size_) return std::nullopt;
    const StoredFrame frame{.offset = offset_, .size = frame_size_};
    offset_ += frame_size_;
    return frame;
  }

 private:
  uint64_t file_size_;
  uint64_t frame_size_;
  uint64_t offset_ = kMagic.size();
};

class Gauges final : public RecordFormat {
 public:
  Gauges()
      : RecordFormat({.name = "gauges",
                      .extensions = {".gauges"},
                      .companions = {&kNames},
                      .checksums = true,
                      .own_schema = true}) {}

  Match Detect(Bytes head, bool /*whole*/) const override {
    return AsText(head).starts_with(kMagic) ? Match::kYes : Match::kNo;
  }
  std::unique_ptr<Framing> MakeFraming(const Shard& shard, const OpenOptions&) const override {
    return std::make_unique<GaugeFraming>(FrameSize(shard));
  }
  std::unique_ptr<PayloadFormat> MakePayload(const OpenOptions&) const override {
    return std::make_unique<GaugePayload>();
  }
  std::unique_ptr<Locator> MakeLocator(const Shard& shard, const OpenOptions&) const override {
    // A file without the magic number is compressed or damaged, and has to be scanned.
    if (ReadHead(*shard.file, kMagic.size()) != kMagic) return nullptr;
    return std::make_unique<GaugeLocator>(shard);
  }
};

}  // namespace

const Format& GaugesFormat() {
  static const Gauges format;
  return format;
}

}  // namespace recordmill
