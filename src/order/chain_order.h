#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "base/chunk_table.h"

namespace recordmill {

/// The order of the chunks in a shuffled pass over a table that has chains, such as zstd files of
/// one frame each. Saved states depend on it. One thread at a time.
///
/// Whole chains are permuted, and the lanes are cut from the result, so each boundary between two
/// lanes splits one chain at most. A lane's chains are then divided into a few *strands* of about
/// equal size, which are interleaved. With the chains A, B and C in two strands:
///
///     strand 0    A0    A1    A2    A3
///     strand 1       B0    B1    C0    C1
///     lane        A0 B0 A1 B1 A2 C0 A3 C1
///
/// So a window draws from as many files as there are strands, and each chain is still read in
/// ascending order.
class ChainOrder {
 public:
  /// The chunks of one window.
  struct LaneWindow {
    /// The place in the lane of its first chunk's first row. It is negative if the lane starts
    /// inside that chunk.
    int64_t first_row;
    std::vector<int64_t> chunks;
  };

  /// `table` must outlive the order. `window` is in bytes. The number of strands is the smaller of
  /// `most_chains` and ChunkTable::open_chains().
  ChainOrder(const ChunkTable& table, uint64_t key, uint64_t window, int64_t most_chains);

  /// Returns the window that holds `place`, in the lane that has the rows [lane_begin, lane_end) of
  /// the permuted chains. The first call for a lane lists its chunks, at 8 bytes per chunk.
  LaneWindow WindowAt(int64_t lane_begin, int64_t lane_end, int64_t place);

 private:
  struct Lane {
    /// In the order of reading. Only the first and the last can reach out of the lane.
    std::vector<int64_t> chunks;
    /// For each window, the index in `chunks` at which it starts, and its LaneWindow::first_row.
    std::vector<size_t> window_starts;
    std::vector<int64_t> window_rows;
  };

  /// Returns the chunks that hold the rows [begin, end) of the permuted chains, and where the first
  /// of them starts, relative to `begin`.
  std::pair<std::vector<int64_t>, int64_t> ChunksOf(int64_t begin, int64_t end) const;
  /// Reorders a lane's chunks, which take `bytes` in all, so that its strands advance together.
  std::vector<int64_t> Interleave(const std::vector<int64_t>& chunks, uint64_t bytes) const;
  Lane MakeLane(int64_t begin, int64_t end) const;

  const ChunkTable& table_;
  uint64_t key_;
  uint64_t window_;
  int64_t strands_;
  std::vector<int64_t> chains_;      // The first chunk of each chain, in permuted order.
  std::vector<int64_t> first_rows_;  // Where each of those starts among the permuted rows.
  std::map<std::pair<int64_t, int64_t>, Lane> lanes_;  // By their range of rows.
};

}  // namespace recordmill
