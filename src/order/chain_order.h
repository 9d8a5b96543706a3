#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "base/chunk_table.h"

namespace recordmill {

/// The order of the chunks in a shuffled pass over a table that has chains, such as zstd files of
/// one frame each. Saved states depend on it. One thread at a time.
///
/// Whole chains are permuted, and lanes are cut from the result, so a cut between two lanes splits
/// one chain at most. A lane's chains are dealt to ChunkTable::open_chains() *strands* of about
/// equal size, which advance together. So each window draws from that many files, while each chain
/// is visited in ascending order.
class ChainOrder {
 public:
  /// A window of a lane.
  struct Stretch {
    int64_t
        first_row;  ///< Of its first chunk, in the lane. Below 0 if the lane starts inside that.
    std::vector<int64_t> chunks;
  };

  /// `table` outlives the order. `window` is in bytes. `most_chains` lowers the number of strands.
  ChainOrder(const ChunkTable& table, uint64_t key, uint64_t window, int64_t most_chains);

  /// The window that holds `place` of the lane that has rows [lane_begin, lane_end) of the permuted
  /// chains. The first call for a lane takes time, and 8 bytes, for each of its chunks.
  Stretch StretchAt(int64_t lane_begin, int64_t lane_end, int64_t place);

 private:
  struct Lane {
    /// In the order of reading. Only the first and the last can reach out of the lane.
    std::vector<int64_t> chunks;
    /// For each window: its first place in `chunks`, and its Stretch::first_row.
    std::vector<size_t> window_starts;
    std::vector<int64_t> window_rows;
  };

  /// The chunks that hold rows [begin, end) of the permuted chains, and where the first starts.
  std::pair<std::vector<int64_t>, int64_t> ChunksOf(int64_t begin, int64_t end) const;
  std::vector<int64_t> Interleave(const std::vector<int64_t>& chunks, uint64_t bytes) const;
  Lane MakeLane(int64_t begin, int64_t end) const;

  const ChunkTable& table_;
  uint64_t key_;
  uint64_t window_;
  int64_t strands_;
  std::vector<int64_t> chains_;      // Their first chunks, in permuted order.
  std::vector<int64_t> first_rows_;  // Where each of those starts among the permuted rows.
  std::map<std::pair<int64_t, int64_t>, Lane> lanes_;
};

}  // namespace recordmill
