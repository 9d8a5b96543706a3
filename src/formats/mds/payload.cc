#include "formats/mds/payload.h"

#include <arrow/record_batch.h>

#include <map>
#include <nlohmann/json.hpp>

#include "columns/null_array.h"
#include "columns/take.h"
#include "columns/widen.h"
#include "formats/mds/column_reader.h"
#include "formats/mds/record.h"
#include "source/merged_columns.h"

namespace recordmill::mds {
namespace {

/// The shards that declare the same columns. Most data sets have one group.
struct Group {
  Findings columns;
  RecordLayout layout;
};

/// What a decoder shares with its selections.
struct Table {
  std::vector<Group> groups;
  std::vector<uint32_t> group_of_shard;
};

/// The records of one batch that belong to one group, cut into their values.
class SplitRecords {
 public:
  explicit SplitRecords(const Group& group)
      : group_(group), stride_(group.layout.varying_columns() + 1) {}

  /// `row` is the record's place in the batch. Returns its place here. Throws BadRow.
  size_t Add(Bytes record, size_t row) try {
    group_.layout.Split(record,
                        reinterpret_cast<uint64_t*>(sums_.Extend(stride_ * sizeof(uint64_t))));
    records_.push_back(record);
    rows_.push_back(row);
    return rows_.size() - 1;
  } catch (const BadData& bad) {
    throw BadRow(row, bad);
  }

  /// Decodes the group's column number `place` as `type`. -1 is a column that the group lacks.
  ArrayPtr Read(int place, const TypePtr& type) {
    if (place < 0 || rows_.empty()) return NullArray(type, std::ssize(rows_));
    values_.resize(records_.size());
    for (size_t i = 0; i < records_.size(); ++i) {
      values_[i] = group_.layout.ValueOf(place, records_[i], sums_.as<uint64_t>() + i * stride_);
    }
    try {
      return WidenArray(ReadColumn(group_.columns[place], values_), type);
    } catch (const BadRow& bad) {
      throw BadRow(rows_[bad.row], bad);
    } catch (const BadData& bad) {
      throw BadRow(rows_[FirstTooWide(place, type)], bad);
    }
  }

 private:
  /// WidenArray() does not say which value it refuses.
  size_t FirstTooWide(int place, const TypePtr& type) const {
    size_t i = 0;
    try {
      for (; i + 1 < values_.size(); ++i) {
        WidenArray(ReadColumn(group_.columns[place], {&values_[i], 1}), type);
      }
    } catch (const BadData&) {  // NOLINT(bugprone-empty-catch): `i` is the answer.
    }
    return i;
  }

  const Group& group_;
  size_t stride_;  // The number of sums per record.
  std::vector<Bytes> records_;
  std::vector<size_t> rows_;
  Buffer sums_;  // See RecordLayout::Split().
  std::vector<Bytes> values_;
};

class TableDecoder final : public Decoder {
 public:
  TableDecoder(std::shared_ptr<const Table> table, std::vector<MergedColumn> columns)
      : table_(std::move(table)), columns_(std::move(columns)) {
    arrow::FieldVector fields;
    for (const MergedColumn& column : columns_) fields.push_back(column.field);
    schema_ = arrow::schema(std::move(fields));
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  std::shared_ptr<const Decoder> Select(std::span<const int> columns) const override {
    std::vector<MergedColumn> kept;
    for (const int column : columns) {
      if (columns_[column].clash) throw Error(*columns_[column].clash);
      kept.push_back(columns_[column]);
    }
    return std::make_shared<TableDecoder>(table_, std::move(kept));
  }

  BatchPtr Decode(std::span<const Row> rows) const override {
    std::vector<SplitRecords> groups(table_->groups.begin(), table_->groups.end());
    std::vector<RowOf> places(rows.size());
    constexpr size_t kAhead = 8;
    for (size_t row = 0; row < rows.size(); ++row) {
      if (row + kAhead < rows.size()) __builtin_prefetch(rows[row + kAhead].payload.data());
      const uint32_t group = table_->group_of_shard[rows[row].shard];
      if (group >= groups.size()) throw BadRow(row, Kind::kCorrupt, "its shard has no columns");
      const size_t place = groups[group].Add(rows[row].payload, row);
      places[row] = {static_cast<int32_t>(group), static_cast<int64_t>(place)};
    }
    std::vector<ArrayPtr> arrays;
    for (const MergedColumn& column : columns_) arrays.push_back(Read(column, groups, places));
    return MakeBatch(schema_, rows.size(), std::move(arrays));
  }

  void Describe(Description& out) const override {
    nlohmann::json encodings = nlohmann::json::object();
    for (const Group& group : table_->groups) {
      for (const SurveyedColumn& column : group.columns) {
        encodings.emplace(column.declared.name, column.declared.encoding_name);
      }
    }
    out.metadata = nlohmann::json({{"encodings", encodings}}).dump();
  }

 private:
  static ArrayPtr Read(const MergedColumn& column, std::vector<SplitRecords>& groups,
                       std::span<const RowOf> places) {
    const TypePtr& type = column.field->type();
    if (groups.size() == 1) return groups[0].Read(column.places[0], type);
    std::vector<ArrayPtr> parts;
    std::vector<const arrow::ArrayData*> views;
    for (size_t group = 0; group < groups.size(); ++group) {
      views.push_back(parts.emplace_back(groups[group].Read(column.places[group], type)).get());
    }
    return TakeRows(type, views, places);
  }

  std::shared_ptr<const Table> table_;
  std::vector<MergedColumn> columns_;  // Their `places` are by group.
  std::shared_ptr<arrow::Schema> schema_;
};

/// Sorts shards into groups, and merges the findings within each.
class Grouper {
 public:
  /// `needed` is false for a shard that has no rows, and so no say in the columns.
  void Add(const SurveyedShard& shard, bool needed) {
    Findings findings;
    try {
      if (needed) findings = ParseFindings(shard.findings);
    } catch (const BadData& bad) {
      throw Error(bad.kind(), {shard.shard->path}, bad.what());
    }
    if (findings.empty()) return table_.group_of_shard.push_back(UINT32_MAX);

    Columns declared;
    for (const SurveyedColumn& column : findings) declared.push_back(column.declared);
    const auto [found, fresh] = numbers_.emplace(DeclareColumns(declared).dump(), files_.size());
    table_.group_of_shard.push_back(found->second);
    if (fresh) {
      table_.groups.push_back({std::move(findings), RecordLayout(declared)});
      files_.push_back({shard.shard->path, true, {}});
      return;
    }
    Findings& merged = table_.groups[found->second].columns;
    for (size_t i = 0; i < merged.size(); ++i) merged[i].Merge(findings[i]);
  }

  std::shared_ptr<const Decoder> Finish() {
    for (size_t group = 0; group < files_.size(); ++group) {
      for (const SurveyedColumn& column : table_.groups[group].columns) {
        files_[group].fields.push_back(FieldOf(column));
      }
    }
    std::vector<MergedColumn> columns = MergeColumns(files_);
    for (MergedColumn& column : columns) RefuseTextBesideJson(column);
    return std::make_shared<TableDecoder>(std::make_shared<Table>(std::move(table_)),
                                          std::move(columns));
  }

 private:
  /// The two have one Arrow type, but plain text would be parsed as if it were JSON.
  void RefuseTextBesideJson(MergedColumn& column) const {
    for (size_t group = 0; group < files_.size() && !column.clash; ++group) {
      if (column.places[group] < 0) continue;
      const arrow::Field& own = *files_[group].fields[column.places[group]];
      if (IsJsonText(own) == IsJsonText(*column.field)) continue;
      column.clash = Error(Kind::kSchema, {files_[group].path},
                           fmt::format("column '{}' is {} here, but {} in another shard; leave it "
                                       "out with `columns`",
                                       own.name(), DescribeType(own), DescribeType(*column.field)));
    }
  }

  Table table_;
  std::vector<FileFields> files_;            // One per group, named after its first shard.
  std::map<std::string, uint32_t> numbers_;  // Of the groups, by their declaration.
};

class ColumnsPayload final : public PayloadFormat {
 public:
  std::unique_ptr<Survey> MakeSurvey(const Shard& shard,
                                     const OpenOptions& /*options*/) const override {
    return mds::MakeSurvey(shard);
  }

  std::shared_ptr<const Decoder> MakeDecoder(const DecoderSetup& setup) override {
    const bool any_rows =
        std::ranges::any_of(setup.shards, [](const SurveyedShard& one) { return one.rows > 0; });
    Grouper grouper;
    for (const SurveyedShard& shard : setup.shards) grouper.Add(shard, shard.rows > 0 || !any_rows);
    return grouper.Finish();
  }

  std::string IndexVariant(const OpenOptions& /*options*/) const override { return "1"; }
};

}  // namespace

std::unique_ptr<PayloadFormat> MakePayload() { return std::make_unique<ColumnsPayload>(); }

}  // namespace recordmill::mds
