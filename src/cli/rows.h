#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>

#include "recordmill/dataset.h"

namespace recordmill::cli {

inline constexpr int64_t kBatchRows = 256;

/// Calls show(batch, number of its first row) for rows [begin, end), in order. Rows after one that
/// is skipped keep their numbers.
void ShowRows(const Dataset& data, int64_t begin, int64_t end,
              const std::function<void(const arrow::RecordBatch&, int64_t)>& show);

/// Prints rows as JSON Lines, or else for people, numbered from `first_row`.
void PrintRows(const arrow::RecordBatch& batch, int64_t first_row, bool json);

}  // namespace recordmill::cli
