#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "contracts/source.h"
#include "recordmill/loader.h"

namespace recordmill {

/// Stands for the length of a row that was skipped because of damage.
inline constexpr uint32_t kLostLength = UINT32_MAX;

/// Appends each row's length in the column `options.length`: its items along the first axis, its
/// bytes or, in a column of single numbers, its value rounded up. Throws for a column of any other
/// type, and, naming the record, for a length over `max_tokens` or a number that is no length.
///
/// The lengths are kept with the index, in segments. Ranks that start together begin at different
/// segments and look for each before they read it, so they share the work.
void AppendLengths(const SourcePtr& source, const LoaderOptions& options,
                   std::vector<uint32_t>& out);

/// Whether early releases counted each row of such a column as length 1. Their states are those
/// without the field `unit_length_budget`.
bool HadUnitLengths(const std::shared_ptr<arrow::DataType>& type);

}  // namespace recordmill
