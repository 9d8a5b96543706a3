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
struct Window {
  int64_t begin = 0;  ///< Places in the lane.
  int64_t end = 0;
  int64_t offset = 0;  ///< What is permuted is place - begin + offset.
  std::optional<Permutation> permutation{};

  /// The chunks that it draws from, and where each one's first row falls among the permuted
  /// numbers; the first may fall before 0. A window over the whole data lists none.
  std::vector<int64_t> chunks{};
  std::vector<int64_t> starts{};
  const ChunkTable* table = nullptr;
  int64_t first_chunk = 0;  ///< Added to the table's chunk numbers in `chunks` and in picks.
  uint64_t bytes = 0;
  int64_t pass = 0;  ///< How often its lane has been through its rows before, over all epochs.
};

/// A place of a lane, in its window.
struct Seat {
  const Window* window;
  int64_t place;
};

/// The record in each seat, and the place of its chunk in Window::chunks or, for a window over the
/// whole data, in the table.
void FindPicks(std::span<const Seat> seats, std::span<Pick> picks, std::span<int64_t> pieces);

/// One pass over a table: its chunks permuted, cut into lanes, and those into windows. Making one
/// takes time by the chunk, and a sixteenth of a byte for each. Saved states depend on this order.
/// Where the table has chains, ChainOrder permutes the chunks. One thread at a time.
class ChunkOrder {
 public:
  /// No `key` leaves the permutations out; each chunk is then a window. `window` is in bytes, or
  /// kWholeData. `table` outlives the order and its windows. `most_chains` is as for ChainOrder.
  ChunkOrder(const ChunkTable& table, std::optional<uint64_t> key, uint64_t window,
             int64_t most_chains = INT64_MAX);

  /// For the lane that has rows [lane_begin, lane_end) of the permuted run.
  Window WindowAt(int64_t lane_begin, int64_t lane_end, int64_t place) const;

 private:
  /// A place in the permuted run of chunks, and what lies before it.
  struct Mark {
    int64_t index = 0;
    int64_t rows = 0;
    uint64_t bytes = 0;
  };
  static constexpr int64_t kMarkSpacing = 384;

  int64_t ChunkAt(int64_t index) const {
    return key_ ? static_cast<int64_t>(shuffled_(index)) : index;
  }
  Window ChainedWindowAt(int64_t lane_begin, int64_t lane_end, int64_t place) const;
  Mark After(const Mark& mark) const;
  Mark Before(const Mark& mark) const;
  /// The mark before the chunk that holds a row of the permuted run.
  Mark MarkOf(int64_t row) const;

  const ChunkTable& table_;
  std::optional<uint64_t> key_;
  uint64_t window_;
  Permutation shuffled_;
  std::vector<Mark> marks_;
  mutable std::optional<ChainOrder> chains_;  // Set instead of `marks_`.
};

}  // namespace recordmill
