#include "loader/planner.h"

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
                 Budget budget)
    : source_(source),
      sequence_(std::move(sequence)),
      schedule_(std::move(schedule)),
      budget_(std::move(budget)) {}

std::optional<Task> Planner::Next(int64_t rows, std::vector<std::weak_ptr<Slot>>& wanted) {
  if (!PlanAhead()) return std::nullopt;
  Task task = std::move(tasks_.front());
  tasks_.pop_front();
  for (; std::ssize(task.seats) < rows && PlanAhead(); tasks_.pop_front()) {
    CheckInterrupt();
    Task& more = tasks_.front();
    MoveAppend(more.steps, task.steps);
    MoveAppend(more.seats, task.seats);
    MoveAppend(more.homes, task.homes);
    MoveAppend(more.held, task.held);
  }
  for (Track& track : tracks_) ReadAhead(track);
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
  std::vector<Seat> seats(round.positions.size());
  std::vector<const Residence*> homes(seats.size());
  std::vector<std::shared_ptr<const Residence>> held;
  std::vector<const Residence*> held_of_track(tracks_.size());
  for (size_t i = 0; i < seats.size(); ++i) {
    Sequence::Cursor& cursor = sequence_.Seek(round.positions[i], seats[i].place);
    if (cursor.number == held_of_track.size()) {
      tracks_.emplace_back(&cursor);
      held_of_track.push_back(nullptr);
    }
    Track& track = tracks_[cursor.number];
    if (!track.current || track.current->window != cursor.window) Enter(track, round.scattered);
    seats[i].window = cursor.window.get();
    homes[i] = track.current.get();
    if (std::exchange(held_of_track[cursor.number], homes[i]) != homes[i])
      held.push_back(track.current);
  }
  if (round.scattered) {
    for (Track& track : tracks_) track.current = nullptr;
  }

  for (bool fresh = true; PlannedStep& step : round.steps) {
    if (fresh) tasks_.push_back({.held = held});
    Task& task = tasks_.back();
    for (const uint32_t member : step.members) {
      task.seats.push_back(seats[member]);
      task.homes.push_back(homes[member]);
    }
    task.steps.push_back(std::move(step));
    fresh = std::ssize(task.seats) >= budget_.task_rows;
  }
}

void Planner::Enter(Track& track, bool scattered) {
  const std::shared_ptr<const Window>& window = track.cursor->window;
  track.previous = track.current;
  // A window that was read ahead is still held here, so its slots are found again.
  track.current = Settle(window, !scattered && KeepsInMemory(track, *window));
  while (!track.ahead.empty() && track.ahead.front()->window->begin <= window->begin)
    track.ahead.pop_front();
  if (!track.ahead.empty() && track.ahead.front()->window->begin != window->end)
    track.ahead.clear();
  track.exhausted = false;
}

void Planner::ReadAhead(Track& track) {
  if (!track.current || track.current->slots.empty()) return;
  // A window over the whole table has the chunks of the next already.
  if (track.current->window->chunks.empty()) return;
  uint64_t ahead = 0;
  for (const auto& residence : track.ahead) ahead += residence->window->bytes;
  // While tasks still hold a large previous window, the next would make three.
  const uint64_t current = track.current->window->bytes;
  if (current > budget_.read_ahead && !track.previous.expired()) return;
  while (!track.exhausted && ahead < budget_.read_ahead) {
    const Window& last = *(track.ahead.empty() ? track.current : track.ahead.back())->window;
    std::shared_ptr<const Window> next = sequence_.WindowAfter(*track.cursor, last);
    track.exhausted = !next || !KeepsInMemory(track, *next);
    if (track.exhausted) return;
    ahead += next->bytes;
    track.ahead.push_back(Settle(std::move(next), true));
  }
}

bool Planner::KeepsInMemory(const Track& track, const Window& window) const {
  const Holding holding = budget_.holding[track.cursor->table];
  if (holding != Holding::kUnlessRowsLoad) return holding == Holding::kAlways;
  // Some of the table's files may be compressed.
  return !window.chunks.empty() && !source_.CanLoadRows(window.chunks[0]);
}

std::shared_ptr<const Residence> Planner::Settle(std::shared_ptr<const Window> window,
                                                 bool in_memory) {
  if (slots_.size() >= slots_to_sweep_at_) {
    const auto expired = [](const auto& entry) { return entry.second.expired(); };
    std::erase_if(slots_, expired);
    std::erase_if(chain_ends_, expired);
    slots_to_sweep_at_ = 2 * slots_.size() + 64;
  }
  auto residence = std::make_shared<Residence>();
  const int64_t pieces = !in_memory               ? 0
                         : window->chunks.empty() ? window->table->size()
                                                  : std::ssize(window->chunks);
  for (int64_t piece = 0; piece < pieces; ++piece) {
    const int64_t chunk =
        window->chunks.empty() ? window->first_chunk + piece : window->chunks[piece];
    std::shared_ptr<Slot> slot = slots_[chunk].lock();
    if (!slot) wanted_.push_back(slots_[chunk] = slot = NewSlot(chunk));
    residence->slots.push_back(std::move(slot));
  }
  residence->window = std::move(window);
  return residence;
}

std::shared_ptr<Slot> Planner::NewSlot(int64_t chunk) {
  auto slot = std::make_shared<Slot>(chunk);
  const Chain chain = source_.chunks().ChainOf(chunk);
  if (chain.end - chain.begin == 1) return slot;
  const std::shared_ptr<Slot> last = std::exchange(chain_ends_[chain.begin], slot).lock();
  if (last && last->chunk < chunk) slot->earlier = last;
  return slot;
}

}  // namespace recordmill
