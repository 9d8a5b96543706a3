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

/// The place in memory of a chunk that some window needs. The planner makes it, and one of the
/// pipeline's threads loads it. It is freed with the last window that holds it.
struct ChunkSlot {
  /// The state only moves forwards. The thread that moves it to kLoading is the only one to write
  /// `data`, `failure` and `damage`, and others may read those once it is kLoaded.
  enum State : uint8_t { kWanted, kLoading, kLoaded };

  explicit ChunkSlot(int64_t chunk) : chunk(chunk) {}

  const int64_t chunk;
  /// The slot of an earlier chunk of its chain, to be loaded first. Set before the slot is shared.
  std::weak_ptr<ChunkSlot> earlier;
  std::atomic<State> state = kWanted;
  ChunkPtr data;  ///< Once loaded, either this or `failure` is set.
  std::exception_ptr failure;
  DeferredDamage damage;  ///< What was skipped while it was loaded.
};

/// A window, and the slots that keep its chunks in memory.
struct WindowSlots {
  std::shared_ptr<const Window> window;
  /// Indexed by the `chunk_indexes` of FindPicks(). Empty if the window is not held in memory, so
  /// that each task reads its own rows.
  std::vector<std::shared_ptr<ChunkSlot>> slots;
};

/// What one worker decodes at a time: one step, or several small ones.
struct Task {
  std::vector<PlannedStep> steps;
  /// These two have an entry for each row of each step, one step after another.
  std::vector<WindowPlace> places;
  std::vector<const WindowSlots*> windows;
  /// Keeps alive all that `places` and `windows` point to.
  std::vector<std::shared_ptr<const WindowSlots>> held;
};

/// Whether a table's windows are held in memory.
enum class Holding {
  kAlways,
  kUnlessRowsLoad,  ///< Only where the source cannot load single rows, as in a compressed file.
  kNever,
};

/// Which chunks the planner may keep in memory.
struct ChunkBudget {
  std::vector<Holding> holding;  ///< By table.
  /// Each cursor's windows are read ahead until they come to this many bytes, and one at least.
  uint64_t read_ahead = 1;
  /// Steps are joined into one task until it has this many rows.
  int64_t task_rows = 1;
};

/// Turns a rank's schedule into tasks, and decides which chunks are in memory at what time. It
/// loads nothing itself. One thread at a time.
///
/// Memory follows from ownership. A chunk stays in memory while some window holds its slot, and a
/// window stays while it is a cursor's current one, is being read ahead, or is held by a task.
class Planner {
 public:
  Planner(const Source& source, Sequence sequence, std::unique_ptr<Schedule> schedule,
          ChunkBudget budget);

  /// Returns the next task, or nullopt at the end. The task has at least `rows` rows, if so many
  /// are left. Sets `wanted` to the chunks that should now be loaded, the most urgent first.
  std::optional<Task> Next(int64_t rows, std::vector<std::weak_ptr<ChunkSlot>>& wanted);

 private:
  /// The windows around one cursor of the sequence.
  struct CursorWindows {
    Sequence::Cursor* cursor = nullptr;
    std::weak_ptr<const WindowSlots> previous;  // Expires when its last task has ended.
    std::shared_ptr<const WindowSlots> current;
    std::deque<std::shared_ptr<const WindowSlots>> ahead;  // Those that follow `current`, in order.
    bool exhausted = false;  // No window after `ahead` can be read ahead.
  };

  /// Plans rounds until there is a task. Returns false at the end.
  bool PlanAhead();
  void PlanRound(Round round);
  /// Makes the window that the cursor has moved to the current one.
  void FollowCursor(CursorWindows& windows, bool scattered);
  void ReadAhead(CursorWindows& windows);
  bool KeepsInMemory(size_t table, const Window& window) const;
  std::shared_ptr<const WindowSlots> WithSlots(std::shared_ptr<const Window> window,
                                               bool in_memory);
  /// Returns the chunk's slot if some window still holds it, and otherwise asks for it to be
  /// loaded.
  std::shared_ptr<ChunkSlot> SlotOf(int64_t chunk);
  void ForgetFreedSlots();

  const Source& source_;
  Sequence sequence_;
  std::unique_ptr<Schedule> schedule_;
  ChunkBudget budget_;
  std::deque<Task> tasks_;                                       // Planned, and not handed out yet.
  std::deque<CursorWindows> cursors_;                            // By Sequence::Cursor::number.
  std::unordered_map<int64_t, std::weak_ptr<ChunkSlot>> slots_;  // By chunk.
  std::unordered_map<int64_t, std::weak_ptr<ChunkSlot>> newest_of_chain_;  // By its first chunk.
  size_t slots_to_sweep_at_ = 64;
  std::vector<std::weak_ptr<ChunkSlot>> wanted_;  // Slots made since the last call of Next().
};

}  // namespace recordmill
