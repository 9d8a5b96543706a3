#pragma once

#include <arrow/record_batch.h>

#include <vector>

#include "source/gather.h"

namespace recordmill {

/// Which row each of the batch's is, if the rows that were asked for count from `first`.
inline std::vector<int64_t> RowNumbers(const Gathered& rows, int64_t first) {
  std::vector<int64_t> numbers(rows.batch->num_rows());
  rows.ForEachRow([&](int64_t row, int64_t asked) { numbers[row] = first + asked; });
  return numbers;
}

}  // namespace recordmill
