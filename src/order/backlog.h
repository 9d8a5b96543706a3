#pragma once

// What a table of a mixture still has to give after a remix. Saved states depend on all of this.
//
// In a mixture, each lane owns a run of each table's permuted rows, and reads it again and again,
// across epochs. One reading of the run is a *pass*. A remix ends the lanes in the middle of their
// passes, and the places that they had not read are the table's *backlog*. The new lanes share the
// backlog, and only then begin passes of their own.
//
// Say two lanes own 5 rows each, and have read 7 and 4 places. The first has begun pass 1, so the
// backlog reaches to the end of that pass: places [7, 10) of the first and [4, 10) of the second.

#include <cstdint>
#include <vector>

namespace recordmill {

/// How a pass over a table is divided into windows. These are arguments of ChunkOrder.
struct Windowing {
  uint64_t window = 0;  ///< Bytes per window, or kWholeData.
  int64_t most_chains = 1;
  auto operator<=>(const Windowing&) const = default;
};

/// Consecutive places of one lane. The lane may be one of an earlier mixture.
struct LaneSpan {
  static constexpr int64_t kEndless = INT64_MAX;

  int64_t first_row = 0;  ///< The lane owns the permuted rows [first_row, end_row).
  int64_t end_row = 0;
  int64_t begin = 0;  ///< The places [begin, end). They count on from one pass to the next.
  int64_t end = 0;    ///< kEndless for a lane that is still running.
  Windowing windowing{};

  int64_t size() const { return end - begin; }
  int64_t lane_size() const { return end_row - first_row; }
  int64_t first_pass() const { return begin / lane_size(); }
};

struct Backlog {
  /// The random stream from which the table's permutations are drawn. It is the table's number in
  /// the mixture that it first joined, so that it keeps its order if a remix renumbers it.
  int64_t stream = 0;
  /// The first pass that no lane has begun. All of `spans` lie before it.
  int64_t next_pass = 0;
  std::vector<LaneSpan> spans{};  ///< In the order of their first passes.
};

/// The part of the backlog that goes to one new lane. An epoch draws `draws` records from the
/// table, and that lane makes the draws [first, end). It gets that fraction of every pass, so that
/// all lanes finish a pass together.
std::vector<LaneSpan> ShareOfBacklog(const Backlog& backlog, int64_t first, int64_t end,
                                     int64_t draws);

/// Lays `spans` end to end, and appends the part [begin, end) of that to `out`. `end` may be
/// LaneSpan::kEndless.
void AddPlaces(const std::vector<LaneSpan>& spans, int64_t begin, int64_t end,
               std::vector<LaneSpan>& out);

/// Makes a backlog of a table's unread places. The endless spans are cut off where the last pass
/// that any of them has begun ends.
Backlog MakeBacklog(int64_t stream, std::vector<LaneSpan> unread);

}  // namespace recordmill
