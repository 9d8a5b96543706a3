#pragma once

#include <arrow/type_fwd.h>
#include <nanobind/nanobind.h>

#include <functional>
#include <memory>

namespace recordmill::python {

/// Converts a value that RowAsBatch() cannot convert itself into a batch of one row and one column.
using SlowValue = std::function<std::shared_ptr<arrow::RecordBatch>(nanobind::handle name,
                                                                    nanobind::handle value)>;

/// Converts a dict to a batch of one row, which owns its memory. The caller holds the GIL.
std::shared_ptr<arrow::RecordBatch> RowAsBatch(const nanobind::dict& row, const SlowValue& slow);

}  // namespace recordmill::python
