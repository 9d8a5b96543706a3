#pragma once

#include <atomic>
#include <deque>
#include <exception>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/skip_log.h"
#include "contracts/source.h"
#include "order/schedule.h"
#include "order/sequence.h"

namespace recordmill {

/// A chunk that some window wants in memory. It is freed with the last such window.
struct Slot {
  enum State : uint8_t { kWanted, kLoading, kLoaded };

  explicit Slot(int64_t chunk) : chunk(chunk) {}

  const int64_t chunk;
  /// The slot of an earlier chunk of its chain, to be loaded first. Set before the slot is shared.
  std::weak_ptr<Slot> earlier;
  std::atomic<State> state = kWanted;
  ChunkPtr data;  ///< Once loaded, this or `failure` is set.
  std::exception_ptr failure;
  DeferredDamage damage;  ///< What was tolerated while it was loaded.
};

/// A window's chunks, in the order of FindPicks()'s pieces. Empty if its rows are read one by one.
struct Residence {
  std::shared_ptr<const Window> window;
  std::vector<std::shared_ptr<Slot>> slots;
};

/// What one worker does at a time: one step, or several small ones.
struct Task {
  std::vector<PlannedStep> steps;
  /// The rows of all steps, one after another.
  std::vector<Seat> seats;
  std::vector<const Residence*> homes;
  std::vector<std::shared_ptr<const Residence>> held;
};

/// Whether a table's windows are held in memory. If not, each task reads its own rows.
enum class Holding { kAlways, kUnlessRowsLoad, kNever };

/// What a loader may keep in memory.
struct Budget {
  std::vector<Holding> holding;  ///< By table.
  /// Each cursor's windows are read ahead until they come to this many bytes, one at least.
  uint64_t read_ahead = 1;
  int64_t task_rows = 1;
};

/// Turns a rank's schedule into tasks, and decides which chunks are in memory when. One thread at
/// a time.
class Planner {
 public:
  Planner(const Source& source, Sequence sequence, std::unique_ptr<Schedule> schedule,
          Budget budget);

  /// Nullopt at the end. Appends the chunks that are newly wanted, the most urgent first. The task
  /// has at least `rows` rows, if so many are left.
  std::optional<Task> Next(int64_t rows, std::vector<std::weak_ptr<Slot>>& wanted);

 private:
  /// The windows of one cursor.
  struct Track {
    Sequence::Cursor* cursor = nullptr;
    std::shared_ptr<const Residence> current;
    std::weak_ptr<const Residence> previous;
    std::deque<std::shared_ptr<const Residence>> ahead;
    bool exhausted = false;  // Nothing follows `ahead`.
  };

  /// False at the end.
  bool PlanAhead();
  void PlanRound(Round round);
  void Enter(Track& track, bool scattered);
  void ReadAhead(Track& track);
  bool KeepsInMemory(const Track& track, const Window& window) const;
  std::shared_ptr<const Residence> Settle(std::shared_ptr<const Window> window, bool in_memory);
  std::shared_ptr<Slot> NewSlot(int64_t chunk);

  const Source& source_;
  Sequence sequence_;
  std::unique_ptr<Schedule> schedule_;
  Budget budget_;
  std::deque<Task> tasks_;
  std::deque<Track> tracks_;
  std::unordered_map<int64_t, std::weak_ptr<Slot>> slots_;
  std::unordered_map<int64_t, std::weak_ptr<Slot>> chain_ends_;  // The newest slot of each chain.
  size_t slots_to_sweep_at_ = 64;
  std::vector<std::weak_ptr<Slot>> wanted_;
};

}  // namespace recordmill
