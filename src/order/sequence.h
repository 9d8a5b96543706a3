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
  std::vector<uint64_t> weights;          ///< One per table in a mixture, and otherwise empty.
  int64_t total = 0;                      ///< Records per epoch.
  std::vector<Backlog> backlogs{};        ///< One per table after a remix, and otherwise empty.
  int64_t first_epoch = 0;                ///< The epoch that the remix began.
};

/// Everything besides the population that the order of an epoch depends on.
struct OrderKey {
  bool shuffle = false;
  uint64_t seed = 0;
  int64_t epoch = 0;
  uint64_t window = 0;
  std::vector<Cut> cuts;
  int version = 1;
};

/// Returns each table's window in a shuffled epoch, in bytes per lane or as kWholeData.
///
/// In version 1 each table has all of `window`. In version 2 they share it by weight. A table that
/// fits in its share is one permutation over all lanes, and leaves the rest to the others. With a
/// window of 100, weights 3, 4 and 1, and a middle table of size 4, the other two get 72 and 24.
std::vector<uint64_t> WindowsOfTables(const Population& population, uint64_t window, int version);

/// Like WindowsOfTables(), and adds the number of chains that each table may keep open.
std::vector<Windowing> WindowingOfTables(const Population& population, const OrderKey& key);

/// Maps the positions of one epoch to records. Any position can be asked for, but each lane is
/// quickest in ascending order. One thread at a time.
///
///     position -> lane and place     TraceToFirstCut()
///              -> table and place    DrawAt(), in a mixture
///              -> pass and window    MakeWindow() and ChunkOrder
///              -> chunk and row      FindPicks()
class Sequence {
 public:
  /// Where one reading lane stands in one table. Its *places* are those of a lane of the first cut.
  /// In a mixture they count only the lane's draws from this table, and go on from epoch to epoch.
  struct Cursor {
    size_t number = 0;  ///< Cursors are numbered in the order of their first use.
    size_t table = 0;
    int64_t lane = -1;  ///< The lane of the first cut that it is in.
    /// What its places stand for: the lane's share of the backlog, and then its own passes.
    std::vector<LaneSpan> spans{};
    int64_t epoch_start = 0;  ///< The places that earlier epochs have used. 0 unless mixed.
    int64_t end = 0;          ///< The place at which it will leave `lane`.
    int64_t traced_end = -1;  ///< The LanePlace::end from which `end` was worked out.
    std::shared_ptr<const Window> window;
    std::shared_ptr<const ChunkOrder> order;  ///< Kept alive for the next window of the same pass.
  };

  /// `population` must outlive the sequence and its windows.
  Sequence(const Population& population, OrderKey key);

  /// Returns the cursor that reads `position`, moved to the right window, and sets `place` to the
  /// position's place in it. Cursors live as long as the sequence.
  Cursor& Seek(int64_t position, int64_t& place);
  /// Given what Seek() has just returned for positions[0], counts the leading positions that have
  /// consecutive places of that window, and so need no Seek() of their own. It is 1 at least.
  size_t CountConsecutive(std::span<const int64_t> positions, const Cursor& cursor,
                          int64_t place) const;
  /// Returns the window that a cursor will come to after `window`, or null if it leaves its lane.
  std::shared_ptr<const Window> WindowAfter(Cursor& cursor, const Window& window);

  /// Returns the records at `positions`.
  std::vector<Pick> PicksAt(std::span<const int64_t> positions);

  /// How many records an epoch of a mixture takes from a table.
  int64_t Draws(size_t table) const { return EpochDrawsBefore(table, population_.total); }

  /// Returns what each table has left once the positions before `position` have been read. It uses
  /// only the tables' numbers of rows, so the caller says how their passes were windowed.
  std::vector<Backlog> BacklogsAt(int64_t position, std::span<const Windowing> windowings);

 private:
  using PlaceRanges = std::vector<std::pair<int64_t, int64_t>>;

  bool mixed() const { return !population_.weights.empty(); }
  /// Whether the tables come in a random pattern, and not in the fixed cycle of EpochDraw().
  bool has_random_pattern() const { return key_.shuffle && key_.version >= 2; }
  /// Where a lane of the first cut starts, if the lanes are laid end to end.
  int64_t StartOfLane(int64_t lane) const {
    return LaneStart(population_.total, key_.cuts[0].lanes, lane);
  }

  /// Returns the table of a draw in the fixed cycle, and how many draws before it went there too.
  /// The epoch's draws are numbered lane after lane, so that no rounding adds up over the lanes.
  std::pair<size_t, int64_t> EpochDraw(int64_t draw) const;
  int64_t EpochDrawsBefore(size_t table, int64_t draw) const;
  /// Of the first `count` draws among the tables [low, high), how many go to the lower half.
  int64_t DrawsOfLowerHalf(size_t low, size_t high, int64_t count) const;
  /// Gives each table as many of the lane's places as the fixed cycle does. That number is the same
  /// in every epoch, which lets a lane go on where the epochs before left it.
  const MixturePattern& PatternOf(int64_t lane);
  /// Returns the table of a lane's place, and how many places before it draw from that table too.
  std::pair<size_t, int64_t> DrawAt(int64_t lane, int64_t place);
  int64_t LaneDrawsBefore(size_t table, int64_t lane, int64_t place);

  int64_t StreamOf(size_t table) const;
  /// For each lane of the first cut, the ranges of its places that lie at `position` or later.
  std::vector<PlaceRanges> UnreadPlaces(int64_t position) const;
  void EnterLane(Cursor& cursor, int64_t lane) const;
  std::shared_ptr<const ChunkOrder> OrderOf(size_t table, int64_t pass, const Windowing& windowing);
  std::shared_ptr<const Window> MakeWindow(Cursor& cursor, int64_t place);

  const Population& population_;
  OrderKey key_;
  std::vector<Windowing> windowings_;    // By table.
  std::vector<uint64_t> weight_before_;  // By table, with one more entry for the sum.
  std::vector<int64_t> first_chunk_;     // By table.
  std::unordered_map<int64_t, MixturePattern> patterns_;  // By lane.
  std::unordered_map<int64_t, Cursor> cursors_;           // By reading lane and table.
  int64_t last_cursor_key_ = -1;  // With one lane and one table, this spares every look-up.
  Cursor* last_cursor_ = nullptr;
  // By table and pass. Lanes that are in the same pass share one order.
  std::map<std::pair<size_t, int64_t>, std::weak_ptr<const ChunkOrder>> orders_;
};

}  // namespace recordmill
