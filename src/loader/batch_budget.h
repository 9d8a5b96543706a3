#pragma once

#include <cstddef>
#include <cstdint>

namespace recordmill {

/// What a pass may spend on batches that the consumer has not taken yet.
struct BatchLimits {
  uint64_t bytes = 0;
  size_t most_tasks = 1;  ///< That are under way, or waiting to be taken.
  /// Above 0, a task gathers the rows of several steps in one call, up to about this many.
  int64_t most_rows_together = 0;
  uint64_t guessed_row_bytes = 1;  ///< Until enough rows have been seen.
};

/// Keeps read-ahead within BatchLimits. Only decoding tells how large a row is, as with images of
/// any size, so it goes by the tasks that have ended. Not thread-safe.
class BatchBudget {
 public:
  explicit BatchBudget(const BatchLimits& limits) : limits_(limits) {}

  /// A task has given batches that take `bytes`.
  void Note(int64_t rows, uint64_t bytes);

  /// How many tasks may be under way or waiting. It is 1 until one has ended.
  size_t tasks() const;
  /// The rows that the next task should gather in one call; 0 to leave each step on its own.
  int64_t rows_together() const;
  /// How many rows of that size one such task has room for. At least 1.
  int64_t RowsThatFit(uint64_t row_bytes) const;

 private:
  BatchLimits limits_;
  uint64_t largest_task_ = 0;  // In bytes. It fades, so that one outlier does not slow a pass.
  uint64_t rows_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace recordmill
