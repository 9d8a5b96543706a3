#pragma once

#include <memory>
#include <span>

#include "columns/types.h"
#include "formats/mds/survey.h"

namespace recordmill::mds {

/// The field that a column is delivered as.
std::shared_ptr<arrow::Field> FieldOf(const SurveyedColumn& column);

/// Decodes one value per row into an array of FieldOf()'s type. Throws BadRow.
ArrayPtr ReadColumn(const SurveyedColumn& column, std::span<const Bytes> values);

}  // namespace recordmill::mds
