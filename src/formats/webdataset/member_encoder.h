#pragma once

// From the values of a column to the members of a field.

#include <cstdint>
#include <string>

#include "columns/types.h"
#include "formats/webdataset/fields.h"

namespace recordmill::webdataset {

/// Returns the field for a column. That is its name in lower case, with dots for slashes. If a
/// reader would not get the values back under that name, an extension is added: an integer column
/// `label` becomes `label.cls`. Throws BadData if there is no such field.
std::string FieldFor(const arrow::Field& column);

/// Encodes the values of one column of one batch. Thread-safe.
class MemberEncoder {
 public:
  /// Throws BadData if the field cannot hold values of the column's type.
  MemberEncoder(const arrow::Field& column, ArrayPtr values, std::string field);

  const std::string& field() const { return field_; }
  bool HasValue(int64_t row) const { return values_->IsValid(row); }
  /// Returns the member's data, which may lie in `scratch`. Throws BadData.
  Bytes Encode(int64_t row, std::string& scratch) const;

 private:
  Bytes EncodeContent(int64_t row, std::string& scratch) const;
  void AppendNpy(int64_t row, std::string& out) const;
  /// Throws BadData unless a reader would accept `content`.
  void Check(Bytes content) const;

  std::string column_name_;
  ArrayPtr values_;
  std::string field_;
  Coding coding_;
  bool is_json_text_;
  bool is_bytes_;
};

}  // namespace recordmill::webdataset
