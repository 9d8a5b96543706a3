#pragma once

#include <arrow/array/data.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/fail.h"
#include "columns/types.h"

namespace recordmill {

/// Positions [begin, end) on one level of a LeafColumn.
struct Run {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t size() const { return end - begin; }
};

/// Gives encoders that work row by row direct access to a column of numbers or byte strings under
/// any number of list axes. Immutable.
///
/// The column has depth() + 1 *levels*. Level 0 holds the rows, each further level holds the items
/// of the lists on the level before, and level depth() holds the values.
class LeafColumn {
 public:
  enum class Content { kNothing, kInteger, kFloat, kBytes };  // Booleans are integers.

  /// `axes` are list arrays, outermost first.
  LeafColumn(std::string name, std::vector<ArrayPtr> axes, ArrayPtr values,
             std::optional<int64_t> sparse_dim);

  const std::string& name() const { return name_; }
  Content content() const { return content_; }
  /// The values' type as it was given. VisitNumbers() passes float16 as float, and bool as uint8_t.
  const TypePtr& element() const { return element_; }
  size_t depth() const { return shape_.size(); }
  /// Feature::kVarying for a varying axis.
  const std::vector<int64_t>& shape() const { return shape_; }
  /// A sparse column becomes two adjacent LeafColumns, its indices and its values. Both have this
  /// set.
  std::optional<int64_t> sparse_dim() const { return sparse_dim_; }
  /// Returns the name of the column that the user gave: for half of a sparse column, that of the
  /// whole.
  std::string whole_name() const { return sparse_dim_ ? name_.substr(0, name_.rfind('/')) : name_; }
  /// Throws BadData unless the values are positions within sparse_dim().
  void CheckSparseIndices(Run run) const;

  bool IsNull(size_t level, int64_t at) const {
    const Level& in = levels_[level];
    if (in.validity == nullptr) return in.all_null;
    at += in.offset;
    return (in.validity[at >> 3] >> (at & 7) & 1) == 0;
  }
  /// Returns the positions on the next level that lie inside `run`. Throws BadData if `run` has a
  /// null.
  Run Inside(size_t level, Run run) const {
    if (run.size() == 0) return {};
    RefuseNulls(level, run);
    return {levels_[level].Start(run.begin), levels_[level].Start(run.end)};
  }
  /// Returns the positions of all values under position `at` of a level. Throws BadData at any
  /// null.
  Run Values(size_t level, int64_t at) const {
    Run run{at, at + 1};
    for (; level < depth(); ++level) run = Inside(level, run);
    RefuseNulls(level, run);
    return run;
  }

  /// The size of each axis in one row. Throws BadData unless the row is a rectangular array.
  std::vector<int64_t> Dimensions(int64_t row) const;

  Bytes BytesAt(int64_t at) const {
    const Level& in = levels_.back();
    return {values_ + in.Start(at), values_ + in.Start(at + 1)};
  }
  /// Calls `visit` with a span of the numbers, in their own type.
  template <typename Visit>
  void VisitNumbers(Run run, Visit&& visit) const;

  /// Throws BadData of kind kSchema: "column 'name': <cause>".
  [[noreturn]] void Refuse(const std::string& cause) const;

 private:
  struct Level {
    const uint8_t* validity = nullptr;
    bool all_null = false;
    int64_t offset = 0;
    // A level has 32-bit offsets, or 64-bit offsets, or else lists of the size `fixed`.
    const int32_t* narrow = nullptr;
    const int64_t* wide = nullptr;
    int64_t fixed = 0;

    int64_t Start(int64_t at) const {
      at += offset;
      if (wide != nullptr) return wide[at];
      return narrow != nullptr ? narrow[at] : at * fixed;
    }
  };

  void RefuseNulls(size_t level, Run run) const {
    if (levels_[level].validity != nullptr || levels_[level].all_null) FindNull(level, run);
  }
  void FindNull(size_t level, Run run) const;
  template <typename T>
  std::span<const T> Numbers(Run run) const {
    return {reinterpret_cast<const T*>(values_) + levels_.back().offset + run.begin,
            static_cast<size_t>(run.size())};
  }

  std::string name_;
  std::vector<ArrayPtr> arrays_;
  std::optional<int64_t> sparse_dim_;
  TypePtr element_;
  arrow::Type::type stored_ = arrow::Type::NA;
  Content content_ = Content::kNothing;
  std::vector<int64_t> shape_;
  std::vector<Level> levels_;
  const uint8_t* values_ = nullptr;
};

/// Returns the batch's columns. A struct's members become columns named "parent/member",
/// dictionaries are decoded, and dates and times become integers. Throws BadData for a type such as
/// decimal, or if two columns have the same name.
std::vector<LeafColumn> LeafColumns(const arrow::RecordBatch& batch);

/// Takes the column of that name out of `columns`, if it is there.
std::optional<LeafColumn> TakeColumn(std::vector<LeafColumn>& columns, std::string_view name);

/// Returns the only column if it holds one byte string per row, and is called `name` if that is
/// given. Otherwise returns null.
const LeafColumn* OnlyBytes(const std::vector<LeafColumn>& columns, std::string_view name = {});

/// A row of a column of single integers or strings, as text. Throws BadData for anything else.
std::string KeyText(const LeafColumn& column, int64_t row);

template <typename Visit>
void LeafColumn::VisitNumbers(Run run, Visit&& visit) const {
  switch (stored_) {
    case arrow::Type::INT8:
      return visit(Numbers<int8_t>(run));
    case arrow::Type::UINT8:
      return visit(Numbers<uint8_t>(run));
    case arrow::Type::INT16:
      return visit(Numbers<int16_t>(run));
    case arrow::Type::UINT16:
      return visit(Numbers<uint16_t>(run));
    case arrow::Type::INT32:
      return visit(Numbers<int32_t>(run));
    case arrow::Type::UINT32:
      return visit(Numbers<uint32_t>(run));
    case arrow::Type::INT64:
      return visit(Numbers<int64_t>(run));
    case arrow::Type::UINT64:
      return visit(Numbers<uint64_t>(run));
    case arrow::Type::FLOAT:
      return visit(Numbers<float>(run));
    case arrow::Type::DOUBLE:
      return visit(Numbers<double>(run));
    case arrow::Type::NA:
      return visit(std::span<const float>());
    default:
      Refuse("it holds bytes or text, where the format has only numbers");
  }
}

}  // namespace recordmill
