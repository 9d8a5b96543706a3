#pragma once

#include <arrow/result.h>
#include <arrow/status.h>

#include <utility>

#include "base/fail.h"

namespace recordmill {

/// The one place where Arrow's failures become an Error.
[[noreturn]] void FailFromArrow(const arrow::Status& status, const Location& where);

/// Throws an Error unless `status` is OK.
inline void Check(const arrow::Status& status, const Location& where = {}) {
  if (!status.ok()) FailFromArrow(status, where);
}

/// Returns the result's value, or throws its failure as an Error.
template <typename T>
T Unwrap(arrow::Result<T> result, const Location& where = {}) {
  Check(result.status(), where);
  return std::move(result).ValueUnsafe();
}

}  // namespace recordmill
