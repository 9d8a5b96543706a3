#pragma once

#include <cstddef>
#include <cstdint>

namespace recordmill {

/// The memory that a loader may spend on batches that the consumer has not taken yet.
struct BatchLimits {
  uint64_t bytes = 0;
  size_t most_tasks = 1;  ///< Counts tasks that are running or waiting to be taken.
  /// If this is above 0, a task gathers the rows of several steps in one call, up to about so many.
  int64_t most_rows_together = 0;
  uint64_t guessed_row_bytes = 1;  ///< Used until enough rows have been measured.
};

/// Keeps read-ahead within BatchLimits. Only decoding tells how large a row is, as with images of
/// varying size, so it goes by the sizes of the tasks that have ended. Not thread-safe.
class BatchBudget {
 public:
  explicit BatchBudget(const BatchLimits& limits) : limits_(limits) {}

  /// Records that a task has ended with `rows` rows, whose batches take `bytes`.
  void Note(int64_t rows, uint64_t bytes);

  /// How many tasks may be under way or waiting. It is 1 until one has ended.
  size_t tasks() const;
  /// The rows that the next task should gather in one call; 0 to leave each step on its own.
  int64_t rows_together() const;
  /// How many rows of `row_bytes` each one such task has room for. The result is at least 1.
  int64_t RowsThatFit(uint64_t row_bytes) const;

 private:
  BatchLimits limits_;
  uint64_t largest_task_ = 0;  // In bytes. It decays, so that an outlier does not slow the epoch.
  uint64_t rows_ = 0;          // This and `bytes_` are sums over all tasks that have ended.
  uint64_t bytes_ = 0;
};

}  // namespace recordmill
