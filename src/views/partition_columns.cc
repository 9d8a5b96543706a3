#include "views/partition_columns.h"

#include <arrow/record_batch.h>

#include "base/fail.h"
#include "columns/cast.h"
#include "columns/null_array.h"
#include "columns/take.h"
#include "views/source_view.h"

namespace recordmill {
namespace {

struct Column {
  std::shared_ptr<arrow::Field> field;
  /// Whether the files hold the column.
  bool stored;
  /// Each shard's partition value. Null if the column is not a partition key.
  ArrayPtr by_shard;
};

/// What a view shares with all selections of its columns.
struct Shards {
  std::vector<int64_t> end_rows;
  std::vector<std::string> keys;
};

class PartitionedSource final : public SourceView {
 public:
  static SourcePtr Make(const Source& files, std::vector<Column> columns,
                        std::shared_ptr<const Shards> shards) {
    std::vector<std::string> stored;
    for (const Column& column : columns) {
      if (column.stored) stored.push_back(column.field->name());
    }
    return std::make_shared<PartitionedSource>(files.Select(stored), std::move(columns),
                                               std::move(shards));
  }

  /// `files` has the stored ones among `columns`, in their order. Files are always in storage
  /// order, so a request for that order never moves a row away from its shard.
  PartitionedSource(const SourcePtr& files, std::vector<Column> columns,
                    std::shared_ptr<const Shards> shards)
      : SourceView(files, {.reordering = true}),
        columns_(std::move(columns)),
        shards_(std::move(shards)) {
    arrow::FieldVector fields;
    for (const Column& column : columns_) fields.push_back(column.field);
    schema_ = arrow::schema(std::move(fields), base()->schema()->metadata());
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  bool vouched() const override { return base()->vouched(); }

  ChunkPtr Load(int64_t chunk) const override { return Wrap(chunk, base()->Load(chunk)); }
  ChunkPtr LoadRows(int64_t chunk, std::span<const int64_t> rows) const override {
    return Wrap(chunk, base()->LoadRows(chunk, rows));
  }

  BatchPtr Gather(std::span<const RowRef> rows) const override {
    std::vector<RowOf> shards;
    for (const RowRef& row : rows) shards.push_back({0, LabelledChunk::Of(row).label});
    const BatchPtr stored = base()->Gather(LabelledChunk::InBase(rows));
    std::vector<ArrayPtr> arrays;
    int next = 0;
    for (const Column& column : columns_) {
      const ArrayPtr own = column.stored ? stored->column_data(next++) : nullptr;
      const bool complete = own && (!column.by_shard || own->GetNullCount() == 0);
      arrays.push_back(complete ? own : Fill(column, own.get(), shards));
    }
    return MakeBatch(schema_, rows.size(), std::move(arrays));
  }

  std::shared_ptr<const FlatLists> Flat(const std::string& column) const override {
    return base()->Flat(column);
  }

  SourcePtr Select(const std::vector<std::string>& names) const override {
    std::vector<Column> columns;
    for (const int at : FindColumns(*schema_, names)) columns.push_back(columns_[at]);
    return Make(*base(), std::move(columns), shards_);
  }

  SourcePtr WithMember(const std::string& name) const override {
    const SourcePtr files = base()->WithMember(name);
    if (!files) return nullptr;
    std::vector<Column> columns = columns_;
    columns.push_back({files->schema()->fields().back(), true, nullptr});
    return std::make_shared<PartitionedSource>(files, std::move(columns), shards_);
  }

  Description Describe() const override {
    Description description = base()->Describe();
    description.partition_columns = shards_->keys;
    return description;
  }

 private:
  SourcePtr Over(const SourcePtr& files) const override {
    return std::make_shared<PartitionedSource>(files, columns_, shards_);
  }

  /// Labels a loaded chunk with the number of its shard.
  ChunkPtr Wrap(int64_t chunk, ChunkPtr loaded) const {
    const std::vector<int64_t>& ends = shards_->end_rows;
    const int64_t shard = std::ranges::upper_bound(ends, chunks().first_row(chunk)) - ends.begin();
    return std::make_shared<LabelledChunk>(std::move(loaded), shard);
  }

  /// Returns the values of `own`, with each null replaced by the value of that row's shard. `own`
  /// itself is null if the files lack the column.
  static ArrayPtr Fill(const Column& column, const arrow::ArrayData* own, std::vector<RowOf> rows) {
    std::vector<const arrow::ArrayData*> parts{column.by_shard.get()};
    if (own != nullptr) parts.push_back(own);
    for (int64_t row = 0; own != nullptr && row < own->length; ++row) {
      if (own->IsValid(row)) rows[row] = {1, row};
    }
    return TakeRows(column.field->type(), parts, rows);
  }

  std::vector<Column> columns_;
  std::shared_ptr<const Shards> shards_;
  std::shared_ptr<arrow::Schema> schema_;
};

/// Returns each shard's value for a partition key, as text, or null where a shard lacks the key.
ArrayPtr TextsOf(const std::string& key, std::span<const Shard> shards) {
  BytesBuilder texts;
  Buffer present;
  for (const Shard& shard : shards) {
    const auto found = std::ranges::find(shard.partition, key, &Partition::value_type::first);
    const bool has_value = found != shard.partition.end() && found->second;
    texts.Add(has_value ? AsBytes(*found->second) : Bytes());
    present.Push<uint8_t>(has_value ? 1 : 0);
  }
  return WithPresence(texts.Finish(arrow::large_utf8()), present.bytes());
}

/// Converts texts to `type`. Returns null if any of them is not a value of that type.
ArrayPtr Parse(const ArrayPtr& texts, const TypePtr& type) try {
  if (texts->GetNullCount() == texts->length) return NullArray(type, texts->length);
  return CastArray(texts, type, "");
} catch (const BadData&) {
  if (type->id() != arrow::Type::TIMESTAMP) return nullptr;
  // Delta writes an instant with its zone or, as UTC, without.
  const auto& instant = static_cast<const arrow::TimestampType&>(*type);
  if (instant.timezone().empty()) return nullptr;
  ArrayPtr values = Parse(texts, arrow::timestamp(instant.unit()));
  if (values) values->type = type;
  return values;
}

Column MakeColumn(const std::string& name, bool is_key, const arrow::Schema& stored,
                  const Layout& layout) {
  const std::shared_ptr<arrow::Field> own = stored.GetFieldByName(name);
  if (own && !is_key) return {own, true, nullptr};
  const ArrayPtr texts = TextsOf(name, layout.shards);
  if (own && own->type()->id() != arrow::Type::NA) return {own, true, Parse(texts, own->type())};

  const auto declared = layout.declared ? layout.declared->GetFieldByName(name) : nullptr;
  ArrayPtr values = Parse(texts, declared ? declared->type() : arrow::int32());
  if (!values && declared) {
    Fail(Kind::kSchema, {layout.shards[0].path},
         "the table's log gives partition '{}' a value that is no {}", name,
         TypeName(declared->type()));
  }
  if (!values) values = texts;
  return {arrow::field(name, values->type, values->GetNullCount() > 0), false, values};
}

}  // namespace

bool HasPartitionColumns(const Layout& layout) {
  return layout.declared ||
         std::ranges::any_of(layout.shards, [](const Shard& s) { return !s.partition.empty(); });
}

SourcePtr WithPartitionColumns(const SourcePtr& files, const Layout& layout) {
  if (!HasPartitionColumns(layout)) return files;
  const auto add = [](std::vector<std::string>& names, const std::string& name) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  };
  auto shards = std::make_shared<Shards>();
  int64_t rows = 0;
  for (const ShardSummary& shard : files->Describe().shards) {
    rows += shard.records;
    shards->end_rows.push_back(rows);
  }
  for (const Shard& shard : layout.shards) {
    for (const auto& [key, value] : shard.partition) add(shards->keys, key);
  }

  std::vector<std::string> names;
  if (layout.declared) names = layout.declared->field_names();
  for (const std::string& name : files->schema()->field_names()) add(names, name);
  for (const std::string& key : shards->keys) add(names, key);
  std::vector<Column> columns;
  for (const std::string& name : names) {
    const bool is_key = std::ranges::count(shards->keys, name) > 0;
    columns.push_back(MakeColumn(name, is_key, *files->schema(), layout));
  }
  return PartitionedSource::Make(*files, std::move(columns), std::move(shards));
}

}  // namespace recordmill
