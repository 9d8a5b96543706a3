#include "loader/batch_budget.h"

#include <algorithm>

#include "base/bytes.h"

namespace recordmill {
namespace {

/// The places, picks and references of a row, while its task is under way.
constexpr uint64_t kBookkeepingPerRow = 160;
constexpr uint64_t kRowsOfASample = 1024;
/// A few more small tasks may be under way, so that the consumer can take several per waking.
constexpr uint64_t kSmallTask = 8 * kMiB;
constexpr size_t kMoreSmallTasks = 2;

}  // namespace

void BatchBudget::Note(int64_t rows, uint64_t bytes) {
  largest_task_ = std::max({largest_task_ - largest_task_ / 64, bytes, uint64_t{1}});
  rows_ += rows;
  bytes_ += bytes;
}

size_t BatchBudget::tasks() const {
  if (largest_task_ == 0) return 1;
  // While a batch is built, parts of it exist twice.
  const uint64_t per_task = largest_task_ + largest_task_ / 2;
  const bool small = largest_task_ <= kSmallTask && limits_.most_rows_together == 0;
  const size_t most = limits_.most_tasks + (small ? kMoreSmallTasks : 0);
  return std::clamp<uint64_t>(limits_.bytes / per_task, 1, most);
}

int64_t BatchBudget::rows_together() const {
  if (limits_.most_rows_together == 0) return 0;
  if (rows_ == 0) return 1;
  const uint64_t seen = CeilDiv(bytes_, rows_);
  return RowsThatFit(rows_ < kRowsOfASample ? std::max(seen, limits_.guessed_row_bytes) : seen);
}

int64_t BatchBudget::RowsThatFit(uint64_t row_bytes) const {
  // Each task holds its rows twice while it puts them in order, and the consumer holds one more
  // task.
  const uint64_t per_row = limits_.most_tasks * (2 * row_bytes + kBookkeepingPerRow) + row_bytes;
  return static_cast<int64_t>(std::clamp<uint64_t>(
      limits_.bytes / per_row, 1, std::max<int64_t>(limits_.most_rows_together, 1)));
}

}  // namespace recordmill
