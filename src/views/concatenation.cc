#include "views/concatenation.h"

#include <arrow/record_batch.h>

#include <cassert>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/lazy.h"
#include "columns/merge.h"
#include "columns/nested.h"
#include "columns/take.h"
#include "columns/widen.h"
#include "recordmill/options.h"
#include "views/source_view.h"

namespace recordmill {
namespace {

constexpr const char* kSourceColumn = "_source";

/// Whether `type` is a single value, while `other` is a list of varying length.
bool IsSingleBesideList(const TypePtr& type, const TypePtr& other) {
  return type->id() != arrow::Type::NA && ShapeOf(type).empty() &&
         ShapeOf(other) == std::vector{Feature::kVarying};
}

/// Returns the field that holds the values of both in a mixture, or null if there is none.
std::shared_ptr<arrow::Field> MixedField(const std::shared_ptr<arrow::Field>& a,
                                         const arrow::Field& b) {
  auto field = a->WithNullable(a->nullable() || b.nullable());
  if (SparseDim(*a) != SparseDim(b)) return nullptr;
  if (IsJsonText(*a) != IsJsonText(b)) return nullptr;
  const std::vector<int64_t> a_shape = ShapeOf(a->type());
  const std::vector<int64_t> b_shape = ShapeOf(b.type());
  // Two fixed shapes, as of decoded images, are likelier a mistake than a wish for ragged batches.
  const auto is_fixed = [](const auto& shape) {
    return std::ranges::count(shape, Feature::kVarying) == 0;
  };
  if (a_shape != b_shape && is_fixed(a_shape) && is_fixed(b_shape)) return nullptr;
  // Inference calls a length fixed if it happens to be, so a varying axis takes a single value in.
  const auto as_list = [](const TypePtr& type, bool single) {
    return single ? arrow::large_list(type) : type;
  };
  const TypePtr type = MergeTypes(as_list(a->type(), IsSingleBesideList(a->type(), b.type())),
                                  as_list(b.type(), IsSingleBesideList(b.type(), a->type())));
  return type ? field->WithType(type) : nullptr;
}

/// Turns each single value into a list of one item.
ArrayPtr AsVarying(const ArrayPtr& column) {
  const std::vector<int64_t> varying{Feature::kVarying};
  const ArrayPtr lists = Nested(column).Build(varying, 0);
  Buffer present;
  for (int64_t row = 0; row < column->length; ++row) present.Push<uint8_t>(column->IsValid(row));
  return WithPresence(lists, present.bytes());
}

/// Names the first file of each Source, for an error message.
std::string NameFiles(const Source& a, const Source& b) {
  const std::vector<ShardSummary> of_a = a.Describe().shards;
  const std::vector<ShardSummary> of_b = b.Describe().shards;
  return of_a.empty() || of_b.empty() ? ""
                                      : fmt::format(" ({} and {})", of_a[0].path, of_b[0].path);
}

[[noreturn]] void RefuseUnsharedColumn(const std::string& name, size_t with, size_t without) {
  Fail(Kind::kSchema, {},
       "data set {} has the column '{}' and data set {} has not; select the columns that they "
       "share, or make them agree with `transforms`",
       with, name, without);
}

std::shared_ptr<arrow::Schema> CommonSchema(const std::vector<SourcePtr>& parts) {
  arrow::FieldVector fields = parts[0]->schema()->fields();
  for (size_t i = 1; i < parts.size(); ++i) {
    const auto schema = parts[i]->schema();
    for (const std::string& name : schema->field_names()) {
      if (parts[0]->schema()->GetFieldIndex(name) < 0) RefuseUnsharedColumn(name, i, 0);
    }
    for (auto& field : fields) {
      const auto other = schema->GetFieldByName(field->name());
      if (!other) RefuseUnsharedColumn(field->name(), 0, i);
      const auto both = MixedField(field, *other);
      if (!both) {
        // Name the first data set whose own type clashes with this one.
        size_t earlier = 0;
        while (earlier + 1 < i &&
               MixedField(parts[earlier]->schema()->GetFieldByName(field->name()), *other)) {
          ++earlier;
        }
        Fail(Kind::kSchema, {},
             "column '{}' is {} in data set {} but {} in data set {}{}; declare it alike with "
             "`features`, or make them agree with `transforms`",
             field->name(), DescribeType(*parts[earlier]->schema()->GetFieldByName(field->name())),
             earlier, DescribeType(*other), i, NameFiles(*parts[earlier], *parts[i]));
      }
      field = both;
    }
  }
  if (parts[0]->schema()->GetFieldIndex(kSourceColumn) >= 0) {
    Fail(Kind::kSchema, {}, "the data sets have a column '{}' already", kSourceColumn);
  }
  fields.push_back(arrow::field(kSourceColumn, arrow::int64(), false));
  return arrow::schema(std::move(fields));
}

std::shared_ptr<arrow::Schema> SchemaApart(const std::vector<SourcePtr>& parts) {
  arrow::FieldVector fields;
  for (const SourcePtr& part : parts) {
    const TypePtr row = arrow::struct_(part->schema()->fields());
    fields.push_back(arrow::field(std::to_string(fields.size()), arrow::large_list(row), false));
  }
  fields.push_back(arrow::field(kSourceColumn, arrow::int64(), false));
  return arrow::schema(std::move(fields));
}

Provenance ProvenanceOf(const std::vector<SourcePtr>& parts) {
  Provenance all{.skip_logs = {}, .remote = std::ranges::any_of(parts, &Source::remote)};
  for (const SourcePtr& part : parts) {
    std::ranges::copy(part->provenance().skip_logs, std::back_inserter(all.skip_logs));
  }
  return all;
}

/// Each loaded chunk is labelled with the number of its part.
class Concatenation final : public Source {
 public:
  Concatenation(const std::vector<SourcePtr>& parts, MixedColumns columns)
      : Source(ProvenanceOf(parts)),
        columns_(columns),
        schema_(merged() ? CommonSchema(parts) : SchemaApart(parts)),
        no_rows_(parts.size()) {
    const std::vector<std::string> names = parts[0]->schema()->field_names();
    for (const SourcePtr& part : parts) {
      parts_.push_back(merged() ? part->Select(names) : part);
      first_chunk_.push_back(chunks_.size());
      const ChunkTable& table = part->chunks();
      for (int64_t chunk = 0; chunk < table.size(); ++chunk)
        chunks_.Add(table.rows(chunk), table.bytes(chunk), table.ChainOf(chunk).begin < chunk);
    }
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  const ChunkTable& chunks() const override { return chunks_; }

  ChunkPtr Load(int64_t chunk) const override {
    const auto [part, own] = FindPart(chunk);
    return std::make_shared<LabelledChunk>(parts_[part]->Load(own), part);
  }
  RowAccess RowAccessOf(int64_t chunk, JudgedBy judge) const override {
    const auto [part, own] = FindPart(chunk);
    return parts_[part]->RowAccessOf(own, judge);
  }
  ChunkPtr LoadRows(int64_t chunk, std::span<const int64_t> rows) const override {
    const auto [part, own] = FindPart(chunk);
    return std::make_shared<LabelledChunk>(parts_[part]->LoadRows(own, rows), part);
  }

  BatchPtr Gather(std::span<const RowRef> rows) const override {
    std::vector<std::vector<RowRef>> refs(parts_.size());
    std::vector<RowOf> places;
    Buffer sources;
    for (const RowRef& row : rows) {
      const LabelledChunk& chunk = LabelledChunk::Of(row);
      const auto part = static_cast<int32_t>(chunk.label);
      places.push_back({part, std::ssize(refs[part])});
      // Rows of two parts may have the same identity, and must not share their random choices.
      refs[part].push_back({chunk.base.get(), row.row, row.chance + Scramble(part)});
      sources.Push<int64_t>(part);
    }
    std::vector<BatchPtr> batches;
    for (int32_t part = 0; part < std::ssize(parts_); ++part) {
      if (refs[part].empty()) {
        batches.push_back(no_rows_[part].Get([&] { return parts_[part]->Gather({}); }));
        continue;
      }
      try {
        batches.push_back(parts_[part]->Gather(refs[part]));
      } catch (BadRow& bad) {
        // The part counted its own rows, and the caller counts those of the whole batch.
        const auto is_bad = [&](const RowOf& place) {
          return place.part == part && place.row == static_cast<int64_t>(bad.row);
        };
        bad.row = std::ranges::find_if(places, is_bad) - places.begin();
        throw;
      }
    }
    std::vector<ArrayPtr> columns;
    for (int column = 0; column + 1 < schema_->num_fields(); ++column) {
      columns.push_back(merged() ? InterleaveColumn(column, batches, places)
                                 : ColumnOfPart(column, *batches[column], places));
    }
    columns.push_back(NumberArray(arrow::int64(), std::move(sources)));
    return MakeBatch(schema_, rows.size(), std::move(columns));
  }

  /// Selects among the columns of each part. `_source` comes last whatever is asked for.
  SourcePtr Select(const std::vector<std::string>& columns) const override {
    std::vector<SourcePtr> parts;
    for (const SourcePtr& part : parts_) parts.push_back(part->Select(columns));
    return Concatenate(parts, columns_);
  }

  RowLocation Locate(int64_t row) const override {
    const int32_t part = FindPart(chunks_.Find(row).chunk).first;
    return parts_[part]->Locate(row - chunks_.first_row(first_chunk_[part]));
  }
  ChunkLocation LocateChunk(int64_t chunk) const override {
    const auto [part, own] = FindPart(chunk);
    return parts_[part]->LocateChunk(own);
  }
  Description Describe() const override { return parts_[0]->Describe(); }

  uint64_t Fingerprint() const override {
    uint64_t hash = parts_.size();
    for (const SourcePtr& part : parts_) hash = HashCombine(hash, part->Fingerprint());
    return hash;
  }
  SkipLog& SkipLogOf(int64_t chunk) const override {
    return *parts_[FindPart(chunk).first]->skip_log();
  }

 private:
  bool merged() const { return columns_ == MixedColumns::kMerged; }

  ArrayPtr InterleaveColumn(int column, std::span<const BatchPtr> batches,
                            std::span<const RowOf> places) const {
    const TypePtr& type = schema_->field(column)->type();
    std::vector<ArrayPtr> held;
    std::vector<const arrow::ArrayData*> arrays;
    for (const BatchPtr& batch : batches) {
      ArrayPtr array = batch->column_data(column);
      if (IsSingleBesideList(array->type, type)) array = AsVarying(array);
      try {
        held.push_back(WidenArray(array, type));
      } catch (const BadData&) {
        ThrowFirstMisfit(*schema_->field(column), *array, std::ssize(held), places);
        throw;
      }
      arrays.push_back(held.back().get());
    }
    return TakeRows(type, arrays, places);
  }

  /// Throws BadRow for the first of a part's values that does not fit the field.
  static void ThrowFirstMisfit(const arrow::Field& field, const arrow::ArrayData& values,
                               int64_t part, std::span<const RowOf> places) {
    const arrow::ArrayData* const only = &values;
    for (size_t row = 0; row < places.size(); ++row) {
      if (places[row].part != part) continue;
      const RowOf one{0, places[row].row};
      try {
        WidenArray(TakeRows(values.type, {&only, 1}, {&one, 1}), field.type());
      } catch (const BadData& bad) {
        throw BadRow(row, bad.kind(), fmt::format("column '{}': {}", field.name(), bad.what()));
      }
    }
  }

  /// The column of MixedColumns::kApart for a part's `rows`, which are not copied.
  ArrayPtr ColumnOfPart(int32_t part, const arrow::RecordBatch& rows,
                        std::span<const RowOf> places) const {
    Buffer offsets;
    int64_t count = 0;
    offsets.Push(count);
    for (const RowOf& place : places) {
      if (place.part == part) ++count;
      offsets.Push(count);
    }
    assert(count == rows.num_rows());
    const TypePtr& row = schema_->field(part)->type()->field(0)->type();
    return ListArray(std::move(offsets),
                     arrow::ArrayData::Make(row, count, {nullptr}, rows.column_data(), 0));
  }

  /// Returns the part that a chunk comes from, and the chunk's number within that part.
  std::pair<int32_t, int64_t> FindPart(int64_t chunk) const {
    const auto part = static_cast<int32_t>(std::ranges::upper_bound(first_chunk_, chunk) -
                                           first_chunk_.begin() - 1);
    return {part, chunk - first_chunk_[part]};
  }

  MixedColumns columns_;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<SourcePtr> parts_;
  // An empty batch per part. When there are many parts, most have no row in a given batch.
  std::vector<Lazy<BatchPtr>> no_rows_;
  std::vector<int64_t> first_chunk_;
  ChunkTable chunks_;
};

}  // namespace

SourcePtr Concatenate(const std::vector<SourcePtr>& parts, MixedColumns columns) {
  return std::make_shared<Concatenation>(parts, columns);
}

BatchPtr RowsOfPart(const arrow::RecordBatch& batch, int part) {
  const bool exists = part >= 0 && part < batch.num_columns();
  const ArrayPtr lists = exists ? batch.column_data(part) : nullptr;
  if (!lists || lists->type->id() != arrow::Type::LARGE_LIST ||
      lists->child_data[0]->type->id() != arrow::Type::STRUCT) {
    WrongCall("the batch does not hold the rows of a data set {} apart", part);
  }
  const arrow::ArrayData& rows = *lists->child_data[0];
  const int64_t first = ListOffset(*lists, 0);
  const int64_t count = ListOffset(*lists, lists->length) - first;
  std::vector<ArrayPtr> columns;
  for (const ArrayPtr& member : rows.child_data) {
    columns.push_back(member->Slice(rows.offset + first, count));
  }
  return MakeBatch(arrow::schema(rows.type->fields()), count, std::move(columns));
}

}  // namespace recordmill
