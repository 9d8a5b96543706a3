#include "order/sequence.h"

namespace recordmill {
namespace {

/// Of the first `count` draws, how many go to the side that has `part` of `whole`.
int64_t Share(int64_t count, uint64_t part, uint64_t whole) {
  return whole == 0
             ? 0
             : static_cast<int64_t>((static_cast<__uint128_t>(count) * part + whole / 2) / whole);
}

}  // namespace

Sequence::Sequence(const Population& population, OrderKey key)
    : population_(population), key_(std::move(key)), weight_before_{0}, first_chunk_{0} {
  for (const uint64_t weight : population.weights)
    weight_before_.push_back(weight_before_.back() + weight);
  for (const ChunkTable* table : population.tables)
    first_chunk_.push_back(first_chunk_.back() + table->size());
}

// The tables are halved again and again, and each halving deals its draws by a straight line. So
// every table stays within a few records of its share in every run of draws.
std::pair<size_t, int64_t> Sequence::Draw(int64_t draw) const {
  size_t low = 0;
  for (size_t high = population_.tables.size(); high - low > 1;) {
    const size_t middle = (low + high) / 2;
    const uint64_t part = weight_before_[middle] - weight_before_[low];
    const uint64_t whole = weight_before_[high] - weight_before_[low];
    const int64_t lower = Share(draw, part, whole);
    const bool goes_lower = Share(draw + 1, part, whole) > lower;
    draw = goes_lower ? lower : draw - lower;
    (goes_lower ? high : low) = middle;
  }
  return {low, draw};
}

int64_t Sequence::DrawsBefore(size_t table, int64_t draw) const {
  for (size_t low = 0, high = population_.tables.size(); high - low > 1;) {
    const size_t middle = (low + high) / 2;
    const int64_t lower = Share(draw, weight_before_[middle] - weight_before_[low],
                                weight_before_[high] - weight_before_[low]);
    draw = table < middle ? lower : draw - lower;
    (table < middle ? high : low) = middle;
  }
  return draw;
}

void Sequence::EnterLane(Cursor& cursor, int64_t lane) const {
  cursor.lane = lane;
  cursor.first_row = LaneStart(population_.total, key_.cuts[0].lanes, lane);
  cursor.end_row = LaneStart(population_.total, key_.cuts[0].lanes, lane + 1);
  if (population_.weights.empty()) return;
  const int64_t first = DrawsBefore(cursor.table, cursor.first_row);
  const int64_t end = DrawsBefore(cursor.table, cursor.end_row);
  // A lane goes on from where the epochs before left it, so that none of its records comes again
  // before the others have.
  cursor.shift = key_.epoch * (end - first) - first;
  // It has as large a part of the table as of the draws, and one record at least.
  const auto row_at = [&](int64_t draw) {
    const __uint128_t rows = population_.tables[cursor.table]->num_rows();
    return static_cast<int64_t>(rows * draw / Draws(cursor.table));
  };
  cursor.first_row = row_at(first);
  cursor.end_row = std::max(row_at(end), cursor.first_row + 1);
}

Sequence::Cursor& Sequence::Seek(int64_t position, int64_t& place) {
  Spot spot = TraceToFirstCut(key_.cuts, population_.total, position);
  size_t table = 0;
  if (!population_.weights.empty()) {
    const int64_t first = LaneStart(population_.total, key_.cuts[0].lanes, spot.lane);
    std::tie(table, spot.place) = Draw(first + spot.place);
    spot.end = DrawsBefore(table, first + spot.end);
  }
  const int64_t name =
      spot.reading_lane * std::ssize(population_.tables) + static_cast<int64_t>(table);
  if (last_cursor_.first != name) {
    last_cursor_ = {name,
                    &cursors_.try_emplace(name, Cursor{cursors_.size(), table}).first->second};
  }
  Cursor& cursor = *last_cursor_.second;
  const bool entering = cursor.lane != spot.lane;
  if (entering) EnterLane(cursor, spot.lane);
  place = spot.place + cursor.shift;
  cursor.end = spot.end + cursor.shift;
  if (entering || place < cursor.window->begin || place >= cursor.window->end) {
    cursor.window = MakeWindow(cursor, place);
  }
  return cursor;
}

std::shared_ptr<const Window> Sequence::WindowAfter(Cursor& cursor, const Window& window) {
  return window.end < cursor.end ? MakeWindow(cursor, window.end) : nullptr;
}

std::shared_ptr<const Window> Sequence::MakeWindow(Cursor& cursor, int64_t place) {
  const ChunkTable& table = *population_.tables[cursor.table];
  const int64_t lane_size = cursor.end_row - cursor.first_row;
  const int64_t pass = population_.weights.empty() ? key_.epoch : place / lane_size;

  std::erase_if(orders_, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<const ChunkOrder>& known = orders_[{cursor.table, pass}];
  cursor.order = known.lock();
  if (!cursor.order) {
    const uint64_t key = HashCombine(HashCombine(Scramble(key_.seed), cursor.table), pass);
    known = cursor.order = std::make_shared<ChunkOrder>(
        table, key_.shuffle ? std::optional(key) : std::nullopt, key_.window);
  }
  auto window = std::make_shared<Window>(
      cursor.order->WindowAt(cursor.first_row, cursor.end_row, place % lane_size));
  window->begin += place - place % lane_size;
  window->end += place - place % lane_size;
  window->pass = pass;
  window->first_chunk = first_chunk_[cursor.table];
  for (int64_t& chunk : window->chunks) chunk += window->first_chunk;
  return window;
}

std::vector<Pick> Sequence::PicksAt(std::span<const int64_t> positions) {
  std::vector<Seat> seats(positions.size());
  std::vector<std::shared_ptr<const Window>> held;
  for (size_t i = 0; i < positions.size(); ++i) {
    const Cursor& cursor = Seek(positions[i], seats[i].place);
    seats[i].window = cursor.window.get();
    if (cursor.window.use_count() == 1) held.push_back(cursor.window);
  }
  std::vector<Pick> picks(positions.size());
  std::vector<int64_t> pieces(positions.size());
  FindPicks(seats, picks, pieces);
  return picks;
}

}  // namespace recordmill
