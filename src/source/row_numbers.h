#pragma once

#include <arrow/record_batch.h>

#include <vector>

#include "source/gather.h"

namespace recordmill {

/// Returns the number of each row in the batch, given that the rows which were asked for are
/// numbered from `first`. The numbers of skipped rows are left out.
inline std::vector<int64_t> RowNumbers(const Gathered& rows, int64_t first) {
  std::vector<int64_t> numbers(rows.batch->num_rows());
  rows.ForEachRow([&](int64_t row, int64_t asked) { numbers[row] = first + asked; });
  return numbers;
}

}  // namespace recordmill
