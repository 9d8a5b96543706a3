#pragma once

// The parts from which a simple payload is built.

#include <memory>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "columns/types.h"
#include "contracts/decoder.h"

namespace recordmill {

/// The Survey of a payload that needs none: each record is one row, and nothing is learnt.
class EmptySurvey final : public Survey {
 public:
  Tally Add(Bytes /*payload*/, uint64_t /*offset*/, int64_t /*record*/) override { return {}; }
  std::string Findings() const override { return {}; }
  uint64_t Revision() const override { return 0; }
};

/// A Decoder for formats that describe each column by a small struct with a member `field`.
/// `Reader` has a type `Column`, and a const `Read(columns, rows)` that gives an array for each.
/// A `Reader` that accepts every row says so with a type `NeverThrows`.
template <typename Reader>
class ColumnDecoder final : public Decoder {
 public:
  using Column = typename Reader::Column;

  /// `description` gives the payload's name, the column figures and the metadata.
  ColumnDecoder(Reader reader, std::vector<Column> columns, Description description)
      : ColumnDecoder(std::move(reader), std::move(columns),
                      std::make_shared<const Description>(std::move(description))) {}
  /// Selections share the description, which can be large.
  ColumnDecoder(Reader reader, std::vector<Column> columns,
                std::shared_ptr<const Description> description)
      : reader_(std::move(reader)),
        columns_(std::move(columns)),
        description_(std::move(description)) {
    arrow::FieldVector fields;
    for (const Column& column : columns_) fields.push_back(column.field);
    schema_ = arrow::schema(std::move(fields));
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  std::shared_ptr<const Decoder> Select(std::span<const int> columns) const override {
    std::vector<Column> kept;
    for (const int column : columns) kept.push_back(columns_[column]);
    return std::make_shared<ColumnDecoder>(reader_, std::move(kept), description_);
  }
  BatchPtr Decode(std::span<const Row> rows) const override {
    return MakeBatch(schema_, rows.size(), reader_.Read(columns_, rows));
  }
  bool vouched() const override {
    return requires { typename Reader::NeverThrows; };
  }
  void Describe(Description& out) const override {
    out.payload = description_->payload;
    out.columns = description_->columns;
    out.metadata = description_->metadata;
  }

 private:
  Reader reader_;
  std::vector<Column> columns_;
  std::shared_ptr<const Description> description_;
  std::shared_ptr<arrow::Schema> schema_;
};

/// Calls `visit` with each row, and turns its BadData into that row's BadRow.
template <typename Visit>
void ForEachRow(std::span<const Row> rows, Visit&& visit) {
  size_t row = 0;
  try {
    for (; row < rows.size(); ++row) visit(rows[row]);
  } catch (const BadData& bad) {
    throw BadRow(row, bad);
  }
}

}  // namespace recordmill
