// Dataset::WithRowNumbers().

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <cassert>

#include "base/fail.h"
#include "base/status.h"
#include "columns/types.h"
#include "contracts/source.h"
#include "recordmill/dataset.h"

namespace recordmill {
namespace {

constexpr const char* kRowColumn = "_row";

struct NumberedChunk final : Chunk {
  NumberedChunk(ChunkPtr base, int64_t first_row) : base(std::move(base)), first_row(first_row) {}
  bool lost() const override { return base->lost(); }

  ChunkPtr base;
  int64_t first_row;
};

class NumberedSource final : public SourceView {
 public:
  /// Each row's number. Null while the rows are in the order in which they were numbered.
  using Numbers = std::shared_ptr<const std::vector<int64_t>>;

  /// `place` is where the numbers stand among the columns; none if they are not selected.
  NumberedSource(SourcePtr source, std::optional<int> place, Numbers numbers = nullptr)
      : SourceView(std::move(source)),
        place_(place),
        numbers_(std::move(numbers)),
        schema_(base()->schema()) {
    const auto field = arrow::field(kRowColumn, arrow::int64(), false);
    if (place_) schema_ = Unwrap(schema_->AddField(*place_, field));
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  ChunkPtr Load(int64_t chunk) const override {
    return std::make_shared<NumberedChunk>(base()->Load(chunk), chunks().first_row(chunk));
  }

  ChunkPtr LoadRows(int64_t chunk, std::span<const int64_t> rows) const override {
    return std::make_shared<NumberedChunk>(base()->LoadRows(chunk, rows),
                                           chunks().first_row(chunk));
  }

  BatchPtr Gather(std::span<const RowRef> rows) const override {
    std::vector<RowRef> in_base;
    in_base.reserve(rows.size());
    Buffer numbers;
    for (const RowRef& ref : rows) {
      const auto& chunk = *static_cast<const NumberedChunk*>(ref.chunk);
      in_base.push_back({chunk.base.get(), ref.row, ref.chance});
      const int64_t row = chunk.first_row + ref.row;
      numbers.Push<int64_t>(numbers_ ? (*numbers_)[row] : row);
    }
    std::vector<ArrayPtr> columns = base()->Gather(in_base)->column_data();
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

  std::optional<Rearrangement> Rearranged() const override {
    std::optional<Rearrangement> stored = base()->Rearranged();
    if (!stored) return std::nullopt;
    assert(!numbers_);  // A base that has been rearranged is in storage order.
    auto numbers = std::make_shared<const std::vector<int64_t>>(stored->rows);
    stored->source = std::make_shared<NumberedSource>(stored->source, place_, std::move(numbers));
    return stored;
  }

  // Later views keep the numbers, and the fingerprint does not tell at which view they were made.
  std::shared_ptr<const Origin> origin() const override {
    return place_ ? nullptr : base()->origin();
  }

  SourcePtr WithMember(const std::string& name) const override {
    SourcePtr wider = base()->WithMember(name);
    return wider ? std::make_shared<NumberedSource>(std::move(wider), place_) : nullptr;
  }

  SourcePtr Under(ChunkRules rules) const override {
    SourcePtr other = base()->Under(rules);
    if (other == base()) return shared_from_this();
    return std::make_shared<NumberedSource>(std::move(other), place_, numbers_);
  }

 private:
  std::optional<int> place_;
  Numbers numbers_;
  std::shared_ptr<arrow::Schema> schema_;
};

}  // namespace

Dataset Dataset::WithRowNumbers() const {
  if (schema()->GetFieldIndex(kRowColumn) >= 0) {
    WrongCall("the data has a column '{}' already; select the other columns first", kRowColumn);
  }
  return Dataset(std::make_shared<NumberedSource>(source_, schema()->num_fields()));
}

}  // namespace recordmill
