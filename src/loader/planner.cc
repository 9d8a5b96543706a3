#include "loader/planner.h"

#include <cassert>
#include <utility>

#include "base/fail.h"

namespace recordmill {
namespace {

template <typename T>
void MoveAppend(std::vector<T>& from, std::vector<T>& to) {
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
}

}  // namespace

Planner::Planner(const Source& source, Sequence sequence, std::unique_ptr<Schedule> schedule,
                 ChunkBudget budget)
    : source_(source),
      sequence_(std::move(sequence)),
      schedule_(std::move(schedule)),
      budget_(std::move(budget)) {}

std::optional<Task> Planner::Next(int64_t rows, std::vector<std::weak_ptr<ChunkSlot>>& wanted) {
  if (!PlanAhead()) return std::nullopt;
  Task task = std::move(tasks_.front());
  tasks_.pop_front();
  while (std::ssize(task.places) < rows && PlanAhead()) {
    CheckInterrupt();
    Task& more = tasks_.front();
    MoveAppend(more.steps, task.steps);
    MoveAppend(more.places, task.places);
    MoveAppend(more.windows, task.windows);
    MoveAppend(more.held, task.held);
    tasks_.pop_front();
  }
  for (CursorWindows& windows : cursors_) ReadAhead(windows);
  wanted = std::exchange(wanted_, {});
  return task;
}

bool Planner::PlanAhead() {
  while (tasks_.empty()) {
    std::optional<Round> round = schedule_->Next();
    if (!round) return false;
    PlanRound(*std::move(round));
  }
  return true;
}

void Planner::PlanRound(Round round) {
  // First find each position's window. The positions ascend, so each cursor only moves forwards.
  std::vector<WindowPlace> places(round.positions.size());
  std::vector<const WindowSlots*> row_windows(places.size());
  std::vector<std::shared_ptr<const WindowSlots>> held;
  std::vector<const WindowSlots*> last_held(cursors_.size());  // By cursor.
  for (size_t i = 0; i < places.size();) {
    int64_t place = 0;
    Sequence::Cursor& cursor = sequence_.Seek(round.positions[i], place);
    assert(cursor.number <= cursors_.size());
    if (cursor.number == last_held.size()) {
      cursors_.emplace_back(&cursor);
      last_held.push_back(nullptr);
    }
    CursorWindows& windows = cursors_[cursor.number];
    if (!windows.current || windows.current->window != cursor.window) {
      FollowCursor(windows, round.scattered);
    }
    if (last_held[cursor.number] != windows.current.get()) {
      last_held[cursor.number] = windows.current.get();
      held.push_back(windows.current);
    }
    const auto rest = std::span(round.positions).subspan(i);
    for (const size_t end = i + sequence_.CountConsecutive(rest, cursor, place); i < end; ++i) {
      places[i] = {cursor.window.get(), place++};
      row_windows[i] = windows.current.get();
    }
  }
  // A scattered round holds no chunks. The next round must enter its windows anew, to get them.
  if (round.scattered) {
    for (CursorWindows& windows : cursors_) windows.current = nullptr;
  }

  // Then hand the rows to their steps, and the steps to tasks.
  bool starts_task = true;
  for (PlannedStep& step : round.steps) {
    if (starts_task) tasks_.push_back({.held = held});
    Task& task = tasks_.back();
    const size_t first = task.places.size();
    task.places.resize(first + step.members.size());
    task.windows.resize(first + step.members.size());
    for (size_t i = 0; i < step.members.size(); ++i) {
      task.places[first + i] = places[step.members[i]];
      task.windows[first + i] = row_windows[step.members[i]];
    }
    task.steps.push_back(std::move(step));
    starts_task = std::ssize(task.places) >= budget_.task_rows;
  }
}

void Planner::FollowCursor(CursorWindows& windows, bool scattered) {
  const std::shared_ptr<const Window>& window = windows.cursor->window;
  windows.previous = windows.current;
  // If the window was read ahead, `ahead` still holds its slots, so they are found again.
  windows.current = WithSlots(window, !scattered && KeepsInMemory(windows.cursor->table, *window));
  auto& ahead = windows.ahead;
  while (!ahead.empty() && ahead.front()->window->begin <= window->begin) ahead.pop_front();
  // The cursor has jumped, as to another lane, so what was read ahead is of no use.
  if (!ahead.empty() && ahead.front()->window->begin != window->end) ahead.clear();
  windows.exhausted = false;
}

void Planner::ReadAhead(CursorWindows& windows) {
  if (!windows.current || windows.current->slots.empty()) return;
  const Window& current = *windows.current->window;
  // A window over the whole table has the chunks of the next already.
  if (current.chunks.empty()) return;
  // While tasks still hold a large previous window, the next would make three in memory.
  if (current.bytes > budget_.read_ahead && !windows.previous.expired()) return;
  uint64_t bytes_ahead = 0;
  for (const auto& ahead : windows.ahead) bytes_ahead += ahead->window->bytes;
  while (!windows.exhausted && bytes_ahead < budget_.read_ahead) {
    const Window& last = windows.ahead.empty() ? current : *windows.ahead.back()->window;
    std::shared_ptr<const Window> next = sequence_.WindowAfter(*windows.cursor, last);
    windows.exhausted = !next || !KeepsInMemory(windows.cursor->table, *next);
    if (windows.exhausted) return;
    bytes_ahead += next->bytes;
    windows.ahead.push_back(WithSlots(std::move(next), true));
  }
}

bool Planner::KeepsInMemory(size_t table, const Window& window) const {
  const Holding holding = budget_.holding[table];
  if (holding != Holding::kUnlessRowsLoad) return holding == Holding::kAlways;
  return !window.chunks.empty() && !source_.CanLoadRows(window.chunks[0]);
}

std::shared_ptr<const WindowSlots> Planner::WithSlots(std::shared_ptr<const Window> window,
                                                      bool in_memory) {
  if (slots_.size() >= slots_to_sweep_at_) ForgetFreedSlots();
  auto result = std::make_shared<WindowSlots>();
  if (in_memory && window->chunks.empty()) {
    for (int64_t chunk = 0; chunk < window->table->size(); ++chunk) {
      result->slots.push_back(SlotOf(window->first_chunk + chunk));
    }
  } else if (in_memory) {
    for (const int64_t chunk : window->chunks) result->slots.push_back(SlotOf(chunk));
  }
  result->window = std::move(window);
  return result;
}

std::shared_ptr<ChunkSlot> Planner::SlotOf(int64_t chunk) {
  if (std::shared_ptr<ChunkSlot> existing = slots_[chunk].lock()) return existing;
  auto slot = std::make_shared<ChunkSlot>(chunk);
  slots_[chunk] = slot;
  wanted_.push_back(slot);
  if (const Chain chain = source_.chunks().ChainOf(chunk); chain.end - chain.begin > 1) {
    const std::shared_ptr<ChunkSlot> newest = newest_of_chain_[chain.begin].lock();
    if (newest && newest->chunk < chunk) slot->earlier = newest;
    newest_of_chain_[chain.begin] = slot;
  }
  return slot;
}

// It runs each time the map has doubled, so its cost per slot is constant.
void Planner::ForgetFreedSlots() {
  const auto expired = [](const auto& entry) { return entry.second.expired(); };
  std::erase_if(slots_, expired);
  std::erase_if(newest_of_chain_, expired);
  slots_to_sweep_at_ = 2 * slots_.size() + 64;
}

}  // namespace recordmill
