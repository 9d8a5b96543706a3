#include "payloads/raw/payload.h"

#include "base/prefetch.h"
#include "columns/types.h"
#include "payloads/column_decoder.h"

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

class RawPayload final : public PayloadFormat {
 public:
  std::unique_ptr<Survey> MakeSurvey(const Shard&, const OpenOptions&) const override {
    return std::make_unique<EmptySurvey>();
  }
  std::shared_ptr<const Decoder> MakeDecoder(const DecoderSetup&) override {
    return MakeRawDecoder();
  }
  std::string IndexVariant(const OpenOptions&) const override { return "1"; }
  bool NeedsSurvey() const override { return false; }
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
      Description{.payload = kRawPayload, .metadata = std::move(metadata)});
}

std::unique_ptr<PayloadFormat> MakeRawPayload() { return std::make_unique<RawPayload>(); }

}  // namespace recordmill
