#pragma once

#include <arrow/type_fwd.h>

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "report/histogram.h"
#include "report/json.h"

namespace recordmill::report {

/// The distribution of one column, of any type, in bounded memory.
class ColumnProfile {
 public:
  void Add(const std::shared_ptr<arrow::Array>& column);

  int64_t present() const { return present_; }
  /// Adds the members `values`, `lengths` and `common`, as far as they apply to the column.
  void Write(JsonObject& out) const;

 private:
  void AddNumbers(const arrow::Array& values);
  void AddTexts(const arrow::Array& values);

  int64_t present_ = 0;
  std::optional<Histogram> numbers_;
  Histogram list_lengths_{true};  // Of the outermost axis that varies.
  Histogram text_lengths_{true};
  std::map<std::string, int64_t, std::less<>> texts_;
  bool too_many_texts_ = false;
};

}  // namespace recordmill::report
