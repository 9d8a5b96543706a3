#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "format/source.h"

namespace recordmill {

/// The length of a row that damage made the source skip.
inline constexpr uint32_t kLostLength = UINT32_MAX;

/// Each row's length in a column: its items along the first axis, its bytes or, in a column of
/// single numbers, its value rounded up. Throws for a column of any other type, and, naming the
/// record, for a length over `most` or a number that is no length.
std::vector<uint32_t> MeasureLengths(const Source& source, const std::string& column, int64_t most);

/// Whether states without the field `unit_length_budget` took each row of such a column to have
/// length 1.
bool HadUnitLengths(const std::shared_ptr<arrow::DataType>& type);

}  // namespace recordmill
