#include "formats/vor/run_names.h"

#include <arrow/record_batch.h>

#include "base/status.h"
#include "base/text.h"
#include "columns/run_columns.h"
#include "columns/types.h"

namespace recordmill {
namespace {

class RunNamer final : public Decoder {
 public:
  using Names = std::shared_ptr<const std::vector<std::string>>;

  /// `names` go by shard. `place` is where they stand among the columns.
  RunNamer(std::shared_ptr<const Decoder> base, Names names, int place)
      : base_(std::move(base)),
        names_(std::move(names)),
        place_(place),
        schema_(Unwrap(base_->schema()->AddField(
            place, arrow::field(kRunColumn, arrow::large_utf8(), false)))) {}

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  std::shared_ptr<const Decoder> Select(std::span<const int> columns) const override {
    std::vector<int> others;
    for (const int column : columns) {
      if (column != place_) others.push_back(column < place_ ? column : column - 1);
    }
    if (others.size() == columns.size()) return base_->Select(others);
    const auto place = static_cast<int>(std::ranges::find(columns, place_) - columns.begin());
    return std::make_shared<RunNamer>(base_->Select(others), names_, place);
  }

  BatchPtr Decode(std::span<const Row> rows) const override {
    BytesBuilder runs;
    for (const Row& row : rows) runs.Add(AsBytes((*names_)[row.shard]));
    std::vector<ArrayPtr> columns = base_->Decode(rows)->column_data();
    columns.insert(columns.begin() + place_, runs.Finish(arrow::large_utf8()));
    return MakeBatch(schema_, rows.size(), std::move(columns));
  }

  void Describe(Description& out) const override { base_->Describe(out); }

 private:
  std::shared_ptr<const Decoder> base_;
  Names names_;
  int place_;
  std::shared_ptr<arrow::Schema> schema_;
};

}  // namespace

std::shared_ptr<const Decoder> WithRunNames(std::shared_ptr<const Decoder> decoder,
                                            std::span<const SurveyedShard> shards) {
  const std::shared_ptr<arrow::Schema> schema = decoder->schema();
  if (schema->GetFieldIndex(kRunColumn) >= 0) return decoder;
  auto names = std::make_shared<std::vector<std::string>>();
  for (const SurveyedShard& surveyed : shards) {
    const Shard& shard = *surveyed.shard;
    const std::string file = BaseName(shard.path);
    const std::string name = shard.label == "." ? file : JoinPath(shard.label, file);
    names->push_back(IsUtf8(name) ? name : Printable(name));
  }
  return std::make_shared<RunNamer>(std::move(decoder), std::move(names), schema->num_fields());
}

}  // namespace recordmill
