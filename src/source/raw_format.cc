#include "source/raw_format.h"

#include <map>

#include "base/prefetch.h"
#include "base/threads.h"
#include "columns/types.h"
#include "contracts/column_decoder.h"

namespace recordmill {
namespace {

struct RawReader {
  using NeverThrows = void;
  struct Column {
    std::shared_ptr<arrow::Field> field = arrow::field("record", arrow::large_binary(), false);
  };

  std::vector<ArrayPtr> Read(const std::vector<Column>& columns, std::span<const Row> rows) const {
    if (columns.empty()) return {};
    return {RawRecords(rows)};
  }
};

class RawSurvey final : public Survey {
 public:
  Tally Add(Bytes, uint64_t, int64_t) override { return {}; }
  std::string Findings() const override { return {}; }
  uint64_t Revision() const override { return 0; }
};

class RawFormat final : public RecordFormat {
 public:
  explicit RawFormat(const RecordFormat& base) : RecordFormat(base.traits()), base_(base) {}

  Match Detect(Bytes head, bool whole) const override { return base_.Detect(head, whole); }
  std::unique_ptr<Framing> MakeFraming(const OpenOptions& options) const override {
    return base_.MakeFraming(options);
  }
  std::unique_ptr<Survey> MakeSurvey(const OpenOptions&) const override {
    return std::make_unique<RawSurvey>();
  }
  std::shared_ptr<const Decoder> MakeDecoder(const DecoderSetup&) const override {
    return MakeRawDecoder();
  }
  std::string IndexVariant(const OpenOptions& options) const override {
    return base_.IndexVariant(options);
  }
  uint64_t ChunkBytes(const OpenOptions& options, bool compressed) const override {
    return base_.ChunkBytes(options, compressed);
  }
  bool HasSections(Bytes head) const override { return base_.HasSections(head); }

 private:
  const RecordFormat& base_;
};

}  // namespace

ArrayPtr RawRecords(std::span<const Row> rows) {
  size_t size = 0;
  for (const Row& row : rows) size += row.payload.size();
  BytesBuilder records;
  records.Reserve(rows.size(), size);
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + 4 < rows.size()) PrefetchFront(rows[i + 4].payload);
    records.Add(rows[i].payload);
  }
  return records.Finish(arrow::large_binary());
}

std::shared_ptr<const Decoder> MakeRawDecoder(std::string metadata) {
  return std::make_shared<ColumnDecoder<RawReader>>(
      RawReader(), std::vector<RawReader::Column>(1),
      Description{.payload = "raw", .metadata = std::move(metadata)});
}

const RecordFormat& FormatForPayload(const RecordFormat& format, const OpenOptions& options) {
  if (options.payload != "raw" || std::ranges::count(format.traits().payloads, "raw") > 0) {
    return format;  // NOLINT(bugprone-return-const-ref-from-parameter): formats live for ever.
  }
  auto& made = Immortal<std::map<const RecordFormat*, RawFormat>>();
  static BriefMutex mutex;  // Guards `made`.
  const MutexLock lock(mutex);
  return made.try_emplace(&format, format).first->second;
}

}  // namespace recordmill
