#pragma once

#include <arrow/type_fwd.h>
#include <nanobind/nanobind.h>

#include <optional>
#include <vector>

namespace recordmill::python {

namespace nb = nanobind;

/// Makes dicts, lists and scalars of an Arrow array, just as pyarrow's to_pylist() does, and many
/// times faster.
class PlainValues {
 public:
  /// Returns nullopt unless the type consists of common numbers, text, bytes, lists and structs.
  static std::optional<PlainValues> For(const arrow::DataType& type);

  /// Converts one row. `data` must have the type that was given to For().
  nb::object At(const arrow::ArrayData& data, int64_t row) const;

 private:
  std::vector<PlainValues> children_;
  std::vector<nb::object> keys_;  // Of a struct.
};

}  // namespace recordmill::python
