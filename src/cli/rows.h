#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>

#include "recordmill/dataset.h"

namespace recordmill::cli {

inline constexpr int64_t kBatchRows = 256;

/// Calls show(batch, first_row) for the rows from `begin` up to `end`, in order. A batch ends
/// wherever a row is skipped, so that the rows after it keep their numbers.
void ShowRows(const Dataset& data, int64_t begin, int64_t end,
              const std::function<void(const arrow::RecordBatch&, int64_t)>& show);

/// Prints rows as JSON Lines if `json`, and otherwise for people, numbered from `first_row`.
void PrintRows(const arrow::RecordBatch& batch, int64_t first_row, bool json);

}  // namespace recordmill::cli
