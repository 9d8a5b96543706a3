#pragma once

// Lanes: how the positions of an epoch are spread over its records. Saved states depend on all of
// this arithmetic.
//
// The shuffled records of an epoch are cut into *lanes*: consecutive runs of nearly equal size. A
// *place* is an index within a lane, and a *position* is an index in the order of delivery. The
// positions visit the lanes in turn. For 10 records in 3 lanes:
//
//                  lane 0        lane 1     lane 2
//     place        0  1  2  3    0  1  2    0  1  2
//     position     0  3  6  9    1  4  7    2  5  8
//
// Rank r takes the positions with position % world_size == r. With one lane per rank, each rank
// therefore reads its own run of the records, and so its own chunks.
//
// A resume on another number of ranks keeps that property by making a new *cut*. It joins the
// unread tails of the lanes, and cuts those into new lanes. After 3 positions, for 2 ranks:
//
//     old lane     0  0  0  1    1  2  2
//     old place    1  2  3  1    2  1  2
//                  new lane 0    new lane 1
//     position     3  5  7  9    4  6  8
//
// Only the first cut knows about records, so a later position is traced back to it, cut by cut.

#include <algorithm>
#include <cassert>
#include <cstdint>
#include <vector>

namespace recordmill {

/// Where lane number `lane` starts when `count` records are cut into `lanes` lanes. The longer
/// lanes come first: for 10 records in 3 lanes the starts are 0, 4 and 7. `lane` may be `lanes`.
inline int64_t LaneStart(int64_t count, int64_t lanes, int64_t lane) {
  return lane * (count / lanes) + std::min(lane, count % lanes);
}

/// The size of that lane: 4, 3 and 3 in the example. It is also how many of the first `count`
/// positions fall in the lane, since they visit the lanes in turn.
inline int64_t LaneSize(int64_t count, int64_t lanes, int64_t lane) {
  return count / lanes + (lane < count % lanes ? 1 : 0);
}

/// From `position` on, the epoch has `lanes` lanes. In a list of cuts the first is at position 0,
/// and the positions do not decrease.
struct Cut {
  int64_t position = 0;
  int64_t lanes = 1;
  bool operator==(const Cut&) const = default;
};

/// Where a position falls among the lanes of some cut.
struct LanePlace {
  /// The position's lane in its own cut, which is the last one that starts at or before it.
  int64_t reading_lane;
  int64_t lane;
  int64_t place;
  /// The reading lane goes on through the places of `lane` up to this one, and then leaves it.
  int64_t end;
};

/// Given a place in the lanes of the cut `newer`, returns the same record's place in those of
/// `older`, which is the cut before it. `total` is the number of positions in the epoch.
///
/// In the example above, position 6 is place 1 of new lane 1. That is index 5 of the joined tails.
/// The tails start at 0, 3 and 5, so it is the first unread place of old lane 2, which is place 1.
inline LanePlace TraceToOlderCut(const LanePlace& at, const Cut& newer, const Cut& older,
                                 int64_t total) {
  assert(older.position <= newer.position);
  const int64_t count = total - older.position;
  const int64_t read = newer.position - older.position;
  const int64_t joined_index = LaneStart(count - read, newer.lanes, at.lane) + at.place;
  // The records in the lanes before `lane`, less those of them that have been read.
  const auto tail_start = [&](int64_t lane) {
    return LaneStart(count, older.lanes, lane) - LaneStart(read, older.lanes, lane);
  };

  // Invariant: tail_start(lane) <= joined_index < tail_start(above).
  int64_t lane = 0;
  int64_t above = older.lanes;
  while (above - lane > 1) {
    const int64_t middle = (lane + above) / 2;
    if (tail_start(middle) <= joined_index) {
      lane = middle;
    } else {
      above = middle;
    }
  }
  const int64_t place = LaneSize(read, older.lanes, lane) + joined_index - tail_start(lane);
  const int64_t end = std::min(place + at.end - at.place, LaneSize(count, older.lanes, lane));
  assert(place < end);
  return {at.reading_lane, lane, place, end};
}

/// Returns where `position` falls among the lanes of the first cut.
inline LanePlace TraceToFirstCut(const std::vector<Cut>& cuts, int64_t total, int64_t position) {
  assert(cuts.front().position == 0 && position >= 0 && position < total);
  size_t level = cuts.size() - 1;
  while (cuts[level].position > position) --level;
  const int64_t lanes = cuts[level].lanes;
  const int64_t count = total - cuts[level].position;
  const int64_t index = position - cuts[level].position;

  // This runs once per record, so a single lane is spared the divisions.
  LanePlace at{.reading_lane = 0, .lane = 0, .place = index, .end = count};
  if (lanes > 1) {
    const int64_t lane = index % lanes;
    at = {lane, lane, index / lanes, LaneSize(count, lanes, lane)};
  }
  for (; level > 0; --level) at = TraceToOlderCut(at, cuts[level], cuts[level - 1], total);
  return at;
}

}  // namespace recordmill
