#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>

namespace recordmill {

/// Makes the field of a list's items or of a struct's member. Its `nullable` flag is always set, so
/// that types from different formats compare equal. Metadata says whether it can in fact be null.
std::shared_ptr<arrow::Field> InnerField(std::string name, std::shared_ptr<arrow::DataType> type,
                                         bool may_be_null);
/// Reads that metadata.
bool InnerMayBeNull(const arrow::Field& inner);

}  // namespace recordmill
