#pragma once

// What a source of a mixture still has to give after a remix. Saved states depend on all of this.
//
// A lane goes round and round its own run of a table's permuted rows, and each round is a *pass*. A
// remix ends those lanes somewhere inside their passes. The places that they had not read are the
// table's *backlog*. The new lanes share it out, and only then begin passes of their own.

#include <cstdint>
#include <vector>

namespace recordmill {

/// How a pass over a table is cut into windows: the arguments of ChunkOrder.
struct Cutting {
  uint64_t window = 0;
  int64_t most_chains = 1;
  auto operator<=>(const Cutting&) const = default;
};

/// Consecutive places of a lane, which may be one of an earlier mixture.
struct LaneSpan {
  static constexpr int64_t kEndless = INT64_MAX;

  int64_t first_row = 0;  ///< The lane's run of the table's permuted rows.
  int64_t end_row = 0;
  int64_t begin = 0;  ///< Places count on through the passes.
  int64_t end = 0;
  Cutting cutting{};

  int64_t size() const { return end - begin; }
  int64_t lane_size() const { return end_row - first_row; }
  int64_t first_pass() const { return begin / lane_size(); }
};

struct Backlog {
  /// Keys the table's permutations. Without a remix it is the table's number in the mixture.
  int64_t stream = 0;
  /// The first pass that no lane has begun. All of `spans` lie before it.
  int64_t next_pass = 0;
  std::vector<LaneSpan> spans{};  ///< In the order of their first passes.
};

/// The share of the lane that makes draws [first, end) of the table's `draws` in each epoch. It has
/// that part of each pass, so the lanes finish a pass together.
std::vector<LaneSpan> ShareOf(const Backlog& backlog, int64_t first, int64_t end, int64_t draws);

/// Adds the places [begin, end) of `spans`, laid end to end, to `out`.
void AddPlaces(const std::vector<LaneSpan>& spans, int64_t begin, int64_t end,
               std::vector<LaneSpan>& out);

/// Makes a backlog of a table's unread places. The endless spans are cut off where the last pass
/// that any of them has begun ends.
Backlog MakeBacklog(int64_t stream, std::vector<LaneSpan> unread);

}  // namespace recordmill
