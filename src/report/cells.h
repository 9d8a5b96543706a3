#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <string>

namespace recordmill::report {

/// Describes one value of a sample row as JSON: null, or an object with a short `text` and, for a
/// picture, an `image`.
std::string CellJson(const arrow::Array& column, int64_t row);

}  // namespace recordmill::report
