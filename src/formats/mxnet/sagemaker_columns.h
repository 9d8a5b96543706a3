#pragma once

#include <span>

#include "columns/types.h"
#include "formats/mxnet/sagemaker.h"

namespace recordmill::mxnet {

/// Returns the field of a column. `rows` is the number of rows in the data set.
std::shared_ptr<arrow::Field> ValueField(const std::string& column, const ValueFigures& figures,
                                         uint64_t rows);

/// Returns an array for each of `fields`, which ValueField() made. Throws BadRow.
std::vector<ArrayPtr> ReadValues(const arrow::FieldVector& fields, std::span<const Row> rows);

}  // namespace recordmill::mxnet
