#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/chunk_table.h"
#include "base/permutation.h"
#include "order/chain_order.h"
#include "recordmill/loader.h"

namespace recordmill {

inline constexpr uint64_t kWholeData = LoaderOptions::kWholeData;

/// Consecutive places of one lane, whose records are permuted among themselves.
///
/// The record at a place is row permutation(place - begin + offset) of the window's chunks, laid
/// end to end. A window of 5 places may have `chunks` {7, 2} and `starts` {-1, 2}. Then row 0 of
/// chunk 7 belongs to the lane before, the results 0 and 1 stand for its rows 1 and 2, and the
/// results 2 to 4 stand for the first three rows of chunk 2.
struct Window {
  int64_t begin = 0;  ///< The places [begin, end) of the lane.
  int64_t end = 0;
  int64_t offset = 0;  ///< Not 0 if the window has only a part of the permutation.
  std::optional<Permutation> permutation{};  ///< Unset without a shuffle.

  /// Both are empty for a window over the whole table, whose permutation gives rows of the table.
  std::vector<int64_t> chunks{};
  std::vector<int64_t> starts{};
  const ChunkTable* table = nullptr;
  /// The number of the table's first chunk among those of all tables. It has been added to
  /// `chunks`.
  int64_t first_chunk = 0;
  uint64_t bytes = 0;  ///< The memory that its chunks take.
  int64_t pass = 0;    ///< How often the lane has been through its rows before, over all epochs.
};

/// A place of a lane, and the window that has it.
struct WindowPlace {
  const Window* window;
  int64_t place;
};

/// Finds the record at each place. `chunk_indexes` receives the index of its chunk in
/// Window::chunks or, for a window over the whole table, in that table. All three have one size.
void FindPicks(std::span<const WindowPlace> places, std::span<Pick> picks,
               std::span<int64_t> chunk_indexes);

/// The order of one pass over a table: its chunks are permuted, and a lane's run of the result is
/// divided into windows. Saved states depend on it. One thread at a time.
///
/// The constructor visits every chunk once, and keeps a sixteenth of a byte per chunk. If the table
/// has chains, ChainOrder permutes the chunks instead.
class ChunkOrder {
 public:
  /// Without a `key` nothing is permuted, and each chunk is a window. `window` is in bytes, or
  /// kWholeData. `table` must outlive the order and its windows. `most_chains` is for ChainOrder.
  ChunkOrder(const ChunkTable& table, std::optional<uint64_t> key, uint64_t window,
             int64_t most_chains = INT64_MAX);

  /// Returns the window that holds `place`, in the lane that has the rows [lane_begin, lane_end) of
  /// the permuted chunks.
  Window WindowAt(int64_t lane_begin, int64_t lane_end, int64_t place) const;

 private:
  /// The first `index` of the permuted chunks, and their totals.
  struct Prefix {
    int64_t index = 0;
    int64_t rows = 0;
    uint64_t bytes = 0;
  };
  static constexpr int64_t kPrefixSpacing = 384;

  int64_t ChunkAt(int64_t index) const {
    return key_ ? static_cast<int64_t>(shuffled_(index)) : index;
  }
  Window ChainedWindowAt(int64_t lane_begin, int64_t lane_end, int64_t place) const;
  /// The prefix with one chunk more, and with one chunk fewer.
  Prefix Longer(const Prefix& prefix) const;
  Prefix Shorter(const Prefix& prefix) const;
  /// The chunks before the one that holds `row` of the permuted chunks.
  Prefix PrefixBefore(int64_t row) const;

  const ChunkTable& table_;
  std::optional<uint64_t> key_;
  uint64_t window_;
  Permutation shuffled_;
  std::vector<Prefix> prefixes_;              // One for every kPrefixSpacing chunks.
  mutable std::optional<ChainOrder> chains_;  // Set instead of `prefixes_`.
};

}  // namespace recordmill
