#pragma once

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>

#include "base/status.h"
#include "columns/types.h"

namespace recordmill {

/// `rows` nulls of any type, from the pool. Its buffers are shared between its levels.
inline ArrayPtr NullArray(const TypePtr& type, int64_t rows) {
  return Unwrap(arrow::MakeArrayOfNull(type, rows, ArrowPool()))->data();
}

}  // namespace recordmill
