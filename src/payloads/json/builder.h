#pragma once

#include <vector>

#include "payloads/json/parser.h"
#include "payloads/json/plan.h"

namespace recordmill::json {

/// Builds the array of one Plan from parsed values. Its calls throw BadData for a value that does
/// not fit the plan.
class Builder {
 public:
  /// `plan` and `parser` outlive the builder.
  Builder(const Plan& plan, Parser& parser);

  /// Adds a row, for a plan of kStruct or kMember.
  void AddObject(Object object);
  /// Reserves memory for the text so far to grow by this factor, so that it is not copied as it
  /// grows.
  void Extrapolate(double factor);
  ArrayPtr Finish();

 private:
  void Add(Value& value);
  void AddNumber(Value& value);
  void AddJson(Value& value, std::span<const std::string> path);
  /// Adds nulls or drops rows, until there are `rows`.
  void Resize(int64_t rows);
  /// Ends a row whose value has been added.
  void EndRow(bool present);

  const Plan& plan_;
  Parser& parser_;
  int64_t rows_ = 0;
  Buffer present_;  // A byte per row.
  Buffer offsets_;  // For text and lists: an int64 per row, and a first of 0.
  Buffer values_;
  // A struct's children may have fewer rows than rows_. An absent member becomes a null only when
  // its next value comes, so that a record costs time for its own keys and not for all columns.
  std::vector<Builder> children_;
};

}  // namespace recordmill::json
