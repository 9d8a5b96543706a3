#include "order/sequence.h"

#include <cassert>

namespace recordmill {
namespace {

/// A table of a mixture may keep one chain open per this many bytes of its window.
constexpr uint64_t kWindowPerChain = 4 * kMiB;

}  // namespace

std::vector<uint64_t> WindowsOfTables(const Population& population, uint64_t window, int version) {
  const size_t count = population.tables.size();
  std::vector<uint64_t> windows(count, window);
  if (version == 1 || window == kWholeData) return windows;
  const auto weight = [&](size_t table) -> __uint128_t {
    return population.weights.empty() ? 1 : population.weights[table];
  };
  const auto bytes = [&](size_t table) { return population.tables[table]->total_bytes(); };

  // Those that are smallest for their weight come first, so what they leave reaches the others.
  std::vector<size_t> drawn;
  __uint128_t weight_left = 0;
  for (size_t table = 0; table < count; ++table) {
    if (weight(table) > 0) drawn.push_back(table);
    weight_left += weight(table);
  }
  std::ranges::stable_sort(
      drawn, [&](size_t a, size_t b) { return bytes(a) * weight(b) < bytes(b) * weight(a); });
  uint64_t left = window;
  for (const size_t table : drawn) {
    const ChunkTable& chunks = *population.tables[table];
    const auto share = static_cast<uint64_t>(left * weight(table) / weight_left);
    // Any window holds a whole chunk, so a table of one chunk always fits.
    const bool fits = bytes(table) <= share || chunks.size() == 1;
    windows[table] = fits ? kWholeData : std::max<uint64_t>(share, 1);
    left -= std::min(share, bytes(table));
    weight_left -= weight(table);
  }
  return windows;
}

std::vector<Windowing> WindowingOfTables(const Population& population, const OrderKey& key) {
  // Each open chain takes a decompressor, so the tables of a mixture share those too.
  const bool shared = !population.weights.empty() && key.shuffle && key.version >= 2;
  std::vector<Windowing> windowings;
  for (const uint64_t window : WindowsOfTables(population, key.window, key.version)) {
    const uint64_t chains = shared ? CeilDiv(window, kWindowPerChain) : UINT64_MAX;
    windowings.push_back({window, static_cast<int64_t>(std::min<uint64_t>(chains, INT32_MAX))});
  }
  return windowings;
}

Sequence::Sequence(const Population& population, OrderKey key)
    : population_(population),
      key_(std::move(key)),
      windowings_(WindowingOfTables(population, key_)),
      weight_before_{0},
      first_chunk_{0} {
  for (const uint64_t weight : population.weights) {
    weight_before_.push_back(weight_before_.back() + weight);
  }
  for (const ChunkTable* table : population.tables) {
    first_chunk_.push_back(first_chunk_.back() + table->size());
  }
}

// The count times the lower half's part of the weight, rounded to the nearest. With weights 3 and
// 1, the counts 0 to 4 give 0, 1, 2, 2, 3. A draw goes to the lower half where that number rises,
// so the cycle is lower, lower, upper, lower.
int64_t Sequence::DrawsOfLowerHalf(size_t low, size_t high, int64_t count) const {
  const uint64_t part = weight_before_[(low + high) / 2] - weight_before_[low];
  const uint64_t whole = weight_before_[high] - weight_before_[low];
  if (whole == 0) return 0;
  return static_cast<int64_t>((static_cast<__uint128_t>(count) * part + whole / 2) / whole);
}

// The tables are halved until one is left. So every table stays within a few records of its share
// in every run of draws.
std::pair<size_t, int64_t> Sequence::EpochDraw(int64_t draw) const {
  size_t low = 0;
  size_t high = population_.tables.size();
  // Invariant: `draw` counts only the draws of the tables [low, high).
  while (high - low > 1) {
    const int64_t lower_before = DrawsOfLowerHalf(low, high, draw);
    if (DrawsOfLowerHalf(low, high, draw + 1) > lower_before) {
      draw = lower_before;
      high = (low + high) / 2;
    } else {
      draw -= lower_before;
      low = (low + high) / 2;
    }
  }
  return {low, draw};
}

int64_t Sequence::EpochDrawsBefore(size_t table, int64_t draw) const {
  size_t low = 0;
  size_t high = population_.tables.size();
  while (high - low > 1) {
    const size_t middle = (low + high) / 2;
    const int64_t lower_before = DrawsOfLowerHalf(low, high, draw);
    if (table < middle) {
      draw = lower_before;
      high = middle;
    } else {
      draw -= lower_before;
      low = middle;
    }
  }
  return draw;
}

const MixturePattern& Sequence::PatternOf(int64_t lane) {
  if (const auto found = patterns_.find(lane); found != patterns_.end()) return found->second;
  std::vector<int64_t> counts(population_.tables.size());
  for (size_t table = 0; table < counts.size(); ++table) {
    counts[table] =
        EpochDrawsBefore(table, StartOfLane(lane + 1)) - EpochDrawsBefore(table, StartOfLane(lane));
  }
  const uint64_t key = HashCombine(HashCombine(HashText(key_.seed, "mixture"), key_.epoch), lane);
  return patterns_.try_emplace(lane, counts, key).first->second;
}

std::pair<size_t, int64_t> Sequence::DrawAt(int64_t lane, int64_t place) {
  if (has_random_pattern()) return PatternOf(lane).Draw(place);
  const int64_t first = StartOfLane(lane);
  const auto [table, draws_before] = EpochDraw(first + place);
  return {table, draws_before - EpochDrawsBefore(table, first)};
}

int64_t Sequence::LaneDrawsBefore(size_t table, int64_t lane, int64_t place) {
  if (has_random_pattern()) return PatternOf(lane).DrawsBefore(table, place);
  const int64_t first = StartOfLane(lane);
  return EpochDrawsBefore(table, first + place) - EpochDrawsBefore(table, first);
}

int64_t Sequence::StreamOf(size_t table) const {
  return population_.backlogs.empty() ? static_cast<int64_t>(table)
                                      : population_.backlogs[table].stream;
}

void Sequence::EnterLane(Cursor& cursor, int64_t lane) const {
  cursor.lane = lane;
  LaneSpan own{.first_row = StartOfLane(lane),
               .end_row = StartOfLane(lane + 1),
               .end = LaneSpan::kEndless,
               .windowing = windowings_[cursor.table]};
  cursor.spans.clear();
  if (mixed()) {
    const int64_t first = EpochDrawsBefore(cursor.table, own.first_row);
    const int64_t end = EpochDrawsBefore(cursor.table, own.end_row);
    // A lane goes on from where the epochs before left it, so that none of its records comes again
    // before the others have.
    cursor.epoch_start = (key_.epoch - population_.first_epoch) * (end - first);
    // The lane owns the same fraction of the table's rows as of its draws, and one row at least.
    const auto row_at = [&](int64_t draw) {
      const __uint128_t rows = population_.tables[cursor.table]->num_rows();
      return static_cast<int64_t>(rows * draw / Draws(cursor.table));
    };
    own.first_row = row_at(first);
    own.end_row = std::max(row_at(end), own.first_row + 1);
    if (!population_.backlogs.empty()) {
      const Backlog& backlog = population_.backlogs[cursor.table];
      cursor.spans = ShareOfBacklog(backlog, first, end, Draws(cursor.table));
      own.begin = backlog.next_pass * own.lane_size();
    }
  }
  cursor.spans.push_back(own);
}

Sequence::Cursor& Sequence::Seek(int64_t position, int64_t& place) {
  const LanePlace at = TraceToFirstCut(key_.cuts, population_.total, position);
  const auto [table, place_in_epoch] =
      mixed() ? DrawAt(at.lane, at.place) : std::pair<size_t, int64_t>(0, at.place);

  const int64_t cursor_key =
      at.reading_lane * std::ssize(population_.tables) + static_cast<int64_t>(table);
  if (cursor_key != last_cursor_key_) {
    const auto entry = cursors_.try_emplace(cursor_key, Cursor{cursors_.size(), table}).first;
    last_cursor_key_ = cursor_key;
    last_cursor_ = &entry->second;
  }
  Cursor& cursor = *last_cursor_;

  const bool entering = cursor.lane != at.lane;
  if (entering) EnterLane(cursor, at.lane);
  if (entering || cursor.traced_end != at.end) {
    cursor.traced_end = at.end;
    cursor.end = cursor.epoch_start + (mixed() ? LaneDrawsBefore(table, at.lane, at.end) : at.end);
  }
  place = cursor.epoch_start + place_in_epoch;
  if (entering || place < cursor.window->begin || place >= cursor.window->end) {
    cursor.window = MakeWindow(cursor, place);
  }
  return cursor;
}

size_t Sequence::CountConsecutive(std::span<const int64_t> positions, const Cursor& cursor,
                                  int64_t place) const {
  const Cut& cut = key_.cuts.back();
  if (mixed() || positions[0] < cut.position) return 1;
  // Positions visit the cut's lanes in turn, so a lane's next place is `lanes` positions further.
  const int64_t most =
      std::min(std::ssize(positions), std::min(cursor.window->end, cursor.end) - place);
  int64_t count = 1;
  while (count < most && positions[count] == positions[count - 1] + cut.lanes) ++count;
  return count;
}

std::shared_ptr<const Window> Sequence::WindowAfter(Cursor& cursor, const Window& window) {
  return window.end < cursor.end ? MakeWindow(cursor, window.end) : nullptr;
}

std::shared_ptr<const ChunkOrder> Sequence::OrderOf(size_t table, int64_t pass,
                                                    const Windowing& windowing) {
  std::erase_if(orders_, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<const ChunkOrder>& known = orders_[{table, pass}];
  if (std::shared_ptr<const ChunkOrder> order = known.lock()) return order;
  std::optional<uint64_t> key;
  if (key_.shuffle) key = HashCombine(HashCombine(Scramble(key_.seed), StreamOf(table)), pass);
  auto order = std::make_shared<const ChunkOrder>(*population_.tables[table], key, windowing.window,
                                                  windowing.most_chains);
  known = order;
  return order;
}

std::shared_ptr<const Window> Sequence::MakeWindow(Cursor& cursor, int64_t place) {
  // The last span is endless, so the search stops there at the latest.
  auto span = cursor.spans.begin();
  int64_t span_start = 0;  // Among the cursor's places.
  while (place - span_start >= span->size()) {
    span_start += span->size();
    ++span;
  }
  const int64_t in_span_lane = span->begin + (place - span_start);
  const int64_t in_pass = in_span_lane % span->lane_size();
  const int64_t pass = mixed() ? in_span_lane / span->lane_size() : key_.epoch;

  cursor.order = OrderOf(cursor.table, pass, span->windowing);
  auto window =
      std::make_shared<Window>(cursor.order->WindowAt(span->first_row, span->end_row, in_pass));
  // ChunkOrder counts places from the start of the pass, and the cursor from its first span.
  window->begin += place - in_pass;
  window->end += place - in_pass;
  // A span of the backlog may have only a part of the window.
  window->offset += std::max<int64_t>(span_start - window->begin, 0);
  window->begin = std::max(window->begin, span_start);
  window->end = span_start + std::min(window->end - span_start, span->size());
  window->pass = pass;
  window->first_chunk = first_chunk_[cursor.table];
  for (int64_t& chunk : window->chunks) chunk += window->first_chunk;
  assert(window->begin <= place && place < window->end);
  return window;
}

std::vector<Sequence::PlaceRanges> Sequence::UnreadPlaces(int64_t position) const {
  std::vector<PlaceRanges> unread(key_.cuts[0].lanes);
  // Each reading lane has one of the next `stride` positions, and then goes on in steps of
  // `stride`. It is followed one whole run of places at a time.
  const int64_t stride = key_.cuts.back().lanes;
  for (int64_t first = position; first < position + stride; ++first) {
    for (int64_t next = first; next < population_.total;) {
      const LanePlace at = TraceToFirstCut(key_.cuts, population_.total, next);
      unread[at.lane].emplace_back(at.place, at.end);
      next += (at.end - at.place) * stride;
    }
  }
  return unread;
}

std::vector<Backlog> Sequence::BacklogsAt(int64_t position, std::span<const Windowing> windowings) {
  assert(mixed() && position >= key_.cuts.back().position);
  const auto unread_places = UnreadPlaces(position);
  std::vector<Backlog> backlogs;
  for (size_t table = 0; table < population_.tables.size(); ++table) {
    if (Draws(table) == 0) {
      const bool remixed = !population_.backlogs.empty();
      backlogs.push_back(remixed ? population_.backlogs[table] : Backlog{StreamOf(table)});
      continue;
    }
    std::vector<LaneSpan> unread;
    for (int64_t lane = 0; lane < std::ssize(unread_places); ++lane) {
      Cursor cursor{.table = table};
      const auto draws_before = [&](int64_t place) { return LaneDrawsBefore(table, lane, place); };
      const int64_t size = LaneSize(population_.total, key_.cuts[0].lanes, lane);
      if (size == 0 || draws_before(size) == 0) continue;
      EnterLane(cursor, lane);
      cursor.spans.back().windowing = windowings[table];
      for (const auto& [begin, end] : unread_places[lane]) {
        AddPlaces(cursor.spans, cursor.epoch_start + draws_before(begin),
                  cursor.epoch_start + draws_before(end), unread);
      }
      // Later epochs would have gone on from here.
      AddPlaces(cursor.spans, cursor.epoch_start + draws_before(size), LaneSpan::kEndless, unread);
    }
    backlogs.push_back(MakeBacklog(StreamOf(table), std::move(unread)));
  }
  return backlogs;
}

std::vector<Pick> Sequence::PicksAt(std::span<const int64_t> positions) {
  std::vector<WindowPlace> places(positions.size());
  std::vector<std::shared_ptr<const Window>> held;
  for (size_t i = 0; i < positions.size(); ++i) {
    const Cursor& cursor = Seek(positions[i], places[i].place);
    places[i].window = cursor.window.get();
    // A window must stay alive after its cursor has moved on. Each is added only once.
    if (cursor.window.use_count() == 1) held.push_back(cursor.window);
  }
  std::vector<Pick> picks(positions.size());
  std::vector<int64_t> chunk_indexes(positions.size());
  FindPicks(places, picks, chunk_indexes);
  return picks;
}

}  // namespace recordmill
