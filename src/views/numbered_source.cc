#include "views/numbered_source.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <cassert>

#include "base/fail.h"
#include "base/status.h"
#include "views/source_view.h"

namespace recordmill {
namespace {

constexpr const char* kRowColumn = "_row";

/// Each loaded chunk is labelled with its first row.
class NumberedSource final : public SourceView {
 public:
  /// Each row's number. Null while the rows are in the order in which they were numbered.
  using Numbers = std::shared_ptr<const std::vector<int64_t>>;

  /// `place` is the position of `_row` among the columns, or nullopt if it is not selected.
  NumberedSource(const SourcePtr& source, std::optional<int> place, Numbers numbers = nullptr)
      : SourceView(source, {.members = true}),
        place_(place),
        numbers_(std::move(numbers)),
        schema_(base()->schema()) {
    if (!place_) return;
    schema_ = Unwrap(schema_->AddField(*place_, arrow::field(kRowColumn, arrow::int64(), false)));
    // Later views keep the numbers, and the fingerprint does not tell which view assigned them.
    set_origin(nullptr);
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  ChunkPtr Load(int64_t chunk) const override {
    return std::make_shared<LabelledChunk>(base()->Load(chunk), chunks().first_row(chunk));
  }

  ChunkPtr LoadRows(int64_t chunk, std::span<const int64_t> rows) const override {
    return std::make_shared<LabelledChunk>(base()->LoadRows(chunk, rows),
                                           chunks().first_row(chunk));
  }

  BatchPtr Gather(std::span<const RowRef> rows) const override {
    Buffer numbers;
    for (const RowRef& ref : rows) {
      const int64_t row = LabelledChunk::Of(ref).label + ref.row;
      numbers.Push<int64_t>(numbers_ ? (*numbers_)[row] : row);
    }
    std::vector<ArrayPtr> columns = base()->Gather(LabelledChunk::InBase(rows))->column_data();
    if (place_) {
      columns.insert(columns.begin() + *place_, NumberArray(arrow::int64(), std::move(numbers)));
    }
    return MakeBatch(schema_, rows.size(), std::move(columns));
  }

  SourcePtr Select(const std::vector<std::string>& columns) const override {
    std::vector<std::string> others;
    std::optional<int> place;
    for (const std::string& name : columns) {
      if (name == kRowColumn) {
        place = static_cast<int>(others.size());
      } else {
        others.push_back(name);
      }
    }
    return std::make_shared<NumberedSource>(base()->Select(others), place, numbers_);
  }

  std::optional<Rearrangement> InStorageOrder(Reach reach) const override {
    if (reach != Reach::kAllViews) return std::nullopt;
    std::optional<Rearrangement> stored = base()->InStorageOrder(reach);
    if (!stored) return std::nullopt;
    assert(!numbers_);  // A base that has been rearranged is in storage order.
    auto numbers = std::make_shared<const std::vector<int64_t>>(stored->rows);
    stored->source = std::make_shared<NumberedSource>(stored->source, place_, std::move(numbers));
    return stored;
  }

 private:
  SourcePtr Over(const SourcePtr& other) const override {
    return std::make_shared<NumberedSource>(other, place_, numbers_);
  }

  std::optional<int> place_;
  Numbers numbers_;
  std::shared_ptr<arrow::Schema> schema_;
};

}  // namespace

SourcePtr WithRowColumn(const SourcePtr& source) {
  if (source->schema()->GetFieldIndex(kRowColumn) >= 0) {
    WrongCall("the data has a column '{}' already; select the other columns first", kRowColumn);
  }
  return std::make_shared<NumberedSource>(source, source->schema()->num_fields());
}

}  // namespace recordmill
