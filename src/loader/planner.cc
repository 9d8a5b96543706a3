#include "loader/planner.h"

#include <utility>

namespace recordmill {
namespace {

/// Records this large are read singly from a local disk even when shuffled. That costs no more
/// than reading them in chunks, and they reach the batch while still in the CPU's cache.
constexpr uint64_t kLargeRecord = 64 * kKiB;

}  // namespace

Planner::Planner(const Source& source, Sequence sequence, std::unique_ptr<Schedule> schedule,
                 Budget budget)
    : source_(source),
      sequence_(std::move(sequence)),
      schedule_(std::move(schedule)),
      budget_(budget) {}

std::optional<Task> Planner::Next(std::vector<std::weak_ptr<Slot>>& wanted) {
  while (tasks_.empty()) {
    std::optional<Round> round = schedule_->Next();
    if (!round) return std::nullopt;
    PlanRound(*std::move(round));
  }
  for (Track& track : tracks_) ReadAhead(track);
  wanted = std::exchange(wanted_, {});
  Task task = std::move(tasks_.front());
  tasks_.pop_front();
  return task;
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
  track.current = Settle(window, !scattered && KeepsInMemory(*window));
  while (!track.ahead.empty() && track.ahead.front()->window->begin <= window->begin)
    track.ahead.pop_front();
  if (!track.ahead.empty() && track.ahead.front()->window->begin != window->end)
    track.ahead.clear();
  track.exhausted = false;
}

void Planner::ReadAhead(Track& track) {
  if (!track.current || track.current->slots.empty()) return;
  uint64_t ahead = 0;
  for (const auto& residence : track.ahead) ahead += residence->window->bytes;
  // While tasks still hold a large previous window, the next would make three.
  const uint64_t current = track.current->window->bytes;
  if (current > budget_.read_ahead && !track.previous.expired()) return;
  while (!track.exhausted && ahead < budget_.read_ahead) {
    const Window& last = *(track.ahead.empty() ? track.current : track.ahead.back())->window;
    std::shared_ptr<const Window> next = sequence_.WindowAfter(*track.cursor, last);
    // Windows are equal only to within a chunk, hence the slack.
    track.exhausted =
        !next || !KeepsInMemory(*next) ||
        current + ahead + next->bytes > budget_.bytes_a_cursor + budget_.bytes_a_cursor / 16;
    if (track.exhausted) return;
    ahead += next->bytes;
    track.ahead.push_back(Settle(std::move(next), true));
  }
}

bool Planner::KeepsInMemory(const Window& window) const {
  if (window.chunks.size() == 1 && !window.permutation) return true;
  const int64_t chunk = window.chunks.empty() ? window.first_chunk : window.chunks[0];
  const ChunkTable& table = *window.table;
  if (source_.CanLoadRows(chunk) && !source_.remote() &&
      table.total_bytes() / table.num_rows() >= kLargeRecord) {
    return false;
  }
  return window.chunks.size() == 1 || window.bytes <= budget_.bytes_a_cursor;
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
