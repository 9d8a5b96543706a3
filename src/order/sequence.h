#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "order/backlog.h"
#include "order/chunk_order.h"
#include "order/lanes.h"
#include "order/mixture_pattern.h"

namespace recordmill {

/// The data that an epoch draws from: one table or, with weights, a mixture of several.
struct Population {
  std::vector<const ChunkTable*> tables;  ///< Their chunks are numbered one after another.
  std::vector<uint64_t> weights;          ///< Empty unless mixed.
  int64_t total = 0;                      ///< Records per epoch.
  /// After a remix: what each table starts with, and the epoch that it began. Else empty, and 0.
  std::vector<Backlog> backlogs{};
  int64_t first_epoch = 0;
};

/// All else that the order of an epoch depends on.
struct OrderKey {
  bool shuffle = false;
  uint64_t seed = 0;
  int64_t epoch = 0;
  uint64_t window = 0;
  std::vector<Cut> cuts;
  int version = 1;
};

/// Each table's window in a shuffled epoch: bytes per lane, or kWholeData. In version 1 each has
/// all of `window`. In version 2 they share it by weight. A table that fits in its share is then
/// one permutation over all lanes, and leaves the rest of its share to the others.
std::vector<uint64_t> WindowsOfTables(const Population& population, uint64_t window, int version);

/// WindowsOfTables(), and with each window the number of chains that it may keep open.
std::vector<Cutting> CuttingsOfTables(const Population& population, const OrderKey& key);

/// Maps the positions of one epoch to seats. Any position can be asked for, but each lane is
/// quickest in ascending order. One thread at a time.
class Sequence {
 public:
  /// Where one reading lane stands in one table.
  struct Cursor {
    size_t number = 0;  ///< Cursors are numbered in the order of their first use.
    size_t table = 0;
    int64_t lane = -1;
    /// What the lane's places stand for: its share of the backlog, and then its own passes.
    std::vector<LaneSpan> spans{};
    int64_t shift = 0;  ///< In a mixture, from the table's draws in the lane to its places there.
    int64_t end = 0;    ///< The place at which it will leave the lane.
    int64_t spot_end = -1;  ///< The Spot::end from which `end` was worked out.
    std::shared_ptr<const Window> window;
    std::shared_ptr<const ChunkOrder> order;  ///< Kept so that the next window finds it made.
  };

  /// `population` outlives the sequence and its windows.
  Sequence(const Population& population, OrderKey key);

  /// Moves the position's cursor to its window, and sets `place`.
  Cursor& Seek(int64_t position, int64_t& place);
  /// The window that a cursor will come to after `window`, or null.
  std::shared_ptr<const Window> WindowAfter(Cursor& cursor, const Window& window);

  /// The records at `positions`.
  std::vector<Pick> PicksAt(std::span<const int64_t> positions);

  /// How many records an epoch of a mixture takes from a table.
  int64_t Draws(size_t table) const { return DrawsBefore(table, population_.total); }

  /// What each table has left once the positions before `position` have been read. It looks only at
  /// the tables' sizes, so the caller says how their own passes were cut.
  std::vector<Backlog> BacklogsAt(int64_t position, std::span<const Cutting> cuttings);

 private:
  /// The table of a mixed epoch's draw, and how many draws before it went there too. The draws are
  /// numbered lane after lane, so that no rounding adds up over the lanes.
  std::pair<size_t, int64_t> Draw(int64_t draw) const;
  int64_t DrawsBefore(size_t table, int64_t draw) const;
  /// For a keyed mixture. Each table has as many of the lane's places as under Draw(), in every
  /// epoch, which is what lets a lane go on where the epochs before left it.
  const MixturePattern& PatternOf(int64_t lane);
  /// The table of a spot, and how many places of its lane before it draw from that table too.
  std::pair<size_t, int64_t> DrawAt(const Spot& spot);
  /// Spot::end, counted in the same way.
  int64_t EndOfDraws(const Cursor& cursor, const Spot& spot);
  bool mixed() const { return !population_.weights.empty(); }
  bool keyed() const { return key_.shuffle && key_.version >= 2; }
  int64_t StreamOf(size_t table) const;
  /// For each lane of the first cut: the ranges of its places that lie at `position` or later.
  std::vector<std::vector<std::pair<int64_t, int64_t>>> UnreadPlaces(int64_t position) const;
  void EnterLane(Cursor& cursor, int64_t lane) const;
  std::shared_ptr<const Window> MakeWindow(Cursor& cursor, int64_t place);

  const Population& population_;
  OrderKey key_;
  std::vector<Cutting> cuttings_;                         // By table.
  std::unordered_map<int64_t, MixturePattern> patterns_;  // By lane.
  std::vector<uint64_t> weight_before_;
  std::vector<int64_t> first_chunk_;
  std::unordered_map<int64_t, Cursor> cursors_;
  std::pair<int64_t, Cursor*> last_cursor_{-1, nullptr};
  std::map<std::pair<size_t, int64_t>, std::weak_ptr<const ChunkOrder>>
      orders_;  // By table and pass.
};

}  // namespace recordmill
