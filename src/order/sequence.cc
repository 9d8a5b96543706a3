#include "order/sequence.h"

#include <cassert>

namespace recordmill {
namespace {

/// Of the first `count` draws, how many go to the side that has `part` of `whole`.
int64_t Share(int64_t count, uint64_t part, uint64_t whole) {
  return whole == 0
             ? 0
             : static_cast<int64_t>((static_cast<__uint128_t>(count) * part + whole / 2) / whole);
}

/// A source that fills its window with fewer bytes than this per chain keeps fewer chains open.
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

std::vector<Cutting> CuttingsOfTables(const Population& population, const OrderKey& key) {
  // Each open chain takes a decoder, so the sources of a mixture share those too.
  const bool shared = !population.weights.empty() && key.shuffle && key.version >= 2;
  std::vector<Cutting> cuttings;
  for (const uint64_t window : WindowsOfTables(population, key.window, key.version)) {
    const uint64_t chains = shared ? CeilDiv(window, kWindowPerChain) : UINT64_MAX;
    cuttings.push_back({window, static_cast<int64_t>(std::min<uint64_t>(chains, INT32_MAX))});
  }
  return cuttings;
}

Sequence::Sequence(const Population& population, OrderKey key)
    : population_(population),
      key_(std::move(key)),
      cuttings_(CuttingsOfTables(population, key_)),
      weight_before_{0},
      first_chunk_{0} {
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

const MixturePattern& Sequence::PatternOf(int64_t lane) {
  if (const auto found = patterns_.find(lane); found != patterns_.end()) return found->second;
  const int64_t first = LaneStart(population_.total, key_.cuts[0].lanes, lane);
  const int64_t end = LaneStart(population_.total, key_.cuts[0].lanes, lane + 1);
  std::vector<int64_t> counts(population_.tables.size());
  for (size_t table = 0; table < counts.size(); ++table) {
    counts[table] = DrawsBefore(table, end) - DrawsBefore(table, first);
  }
  const uint64_t key = HashCombine(HashCombine(HashText(key_.seed, "mixture"), key_.epoch), lane);
  return patterns_.try_emplace(lane, counts, key).first->second;
}

std::pair<size_t, int64_t> Sequence::DrawAt(const Spot& spot) {
  if (keyed()) return PatternOf(spot.lane).Draw(spot.place);
  const int64_t first = LaneStart(population_.total, key_.cuts[0].lanes, spot.lane);
  const auto [table, draw] = Draw(first + spot.place);
  return {table, draw - DrawsBefore(table, first)};
}

int64_t Sequence::EndOfDraws(const Cursor& cursor, const Spot& spot) {
  if (keyed()) return PatternOf(spot.lane).DrawsBefore(cursor.table, spot.end);
  const int64_t first = LaneStart(population_.total, key_.cuts[0].lanes, spot.lane);
  return DrawsBefore(cursor.table, first + spot.end) - DrawsBefore(cursor.table, first);
}

int64_t Sequence::StreamOf(size_t table) const {
  return population_.backlogs.empty() ? static_cast<int64_t>(table)
                                      : population_.backlogs[table].stream;
}

void Sequence::EnterLane(Cursor& cursor, int64_t lane) const {
  cursor.lane = lane;
  LaneSpan own{.first_row = LaneStart(population_.total, key_.cuts[0].lanes, lane),
               .end_row = LaneStart(population_.total, key_.cuts[0].lanes, lane + 1),
               .end = LaneSpan::kEndless,
               .cutting = cuttings_[cursor.table]};
  cursor.spans.clear();
  if (mixed()) {
    const int64_t first = DrawsBefore(cursor.table, own.first_row);
    const int64_t end = DrawsBefore(cursor.table, own.end_row);
    // A lane goes on from where the epochs before left it, so that none of its records comes again
    // before the others have.
    cursor.shift = (key_.epoch - population_.first_epoch) * (end - first);
    // It has as large a part of the table as of the draws, and one record at least.
    const auto row_at = [&](int64_t draw) {
      const __uint128_t rows = population_.tables[cursor.table]->num_rows();
      return static_cast<int64_t>(rows * draw / Draws(cursor.table));
    };
    own.first_row = row_at(first);
    own.end_row = std::max(row_at(end), own.first_row + 1);
    if (!population_.backlogs.empty()) {
      const Backlog& backlog = population_.backlogs[cursor.table];
      cursor.spans = ShareOf(backlog, first, end, Draws(cursor.table));
      own.begin = backlog.next_pass * own.lane_size();
    }
  }
  cursor.spans.push_back(own);
}

Sequence::Cursor& Sequence::Seek(int64_t position, int64_t& place) {
  Spot spot = TraceToFirstCut(key_.cuts, population_.total, position);
  size_t table = 0;
  if (mixed()) std::tie(table, spot.place) = DrawAt(spot);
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
  if (entering || cursor.spot_end != spot.end) {
    cursor.spot_end = spot.end;
    cursor.end = (mixed() ? EndOfDraws(cursor, spot) : spot.end) + cursor.shift;
  }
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
  auto span = cursor.spans.begin();
  int64_t span_start = 0;  // Among the cursor's places.
  while (place - span_start >= span->size()) {
    span_start += span->size();
    ++span;
  }
  const int64_t in_span_lane = span->begin + (place - span_start);
  const int64_t in_pass = in_span_lane % span->lane_size();
  const int64_t pass = mixed() ? in_span_lane / span->lane_size() : key_.epoch;

  std::erase_if(orders_, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<const ChunkOrder>& known = orders_[{cursor.table, pass}];
  cursor.order = known.lock();
  if (!cursor.order) {
    const uint64_t key =
        HashCombine(HashCombine(Scramble(key_.seed), StreamOf(cursor.table)), pass);
    known = cursor.order =
        std::make_shared<ChunkOrder>(table, key_.shuffle ? std::optional(key) : std::nullopt,
                                     span->cutting.window, span->cutting.most_chains);
  }
  auto window =
      std::make_shared<Window>(cursor.order->WindowAt(span->first_row, span->end_row, in_pass));
  window->begin += place - in_pass;
  window->end += place - in_pass;
  // A span of the backlog may have only a part of the window.
  window->offset += std::max<int64_t>(span_start - window->begin, 0);
  window->begin = std::max(window->begin, span_start);
  window->end = span_start + std::min(window->end - span_start, span->size());
  window->pass = pass;
  window->first_chunk = first_chunk_[cursor.table];
  for (int64_t& chunk : window->chunks) chunk += window->first_chunk;
  return window;
}

std::vector<std::vector<std::pair<int64_t, int64_t>>> Sequence::UnreadPlaces(
    int64_t position) const {
  std::vector<std::vector<std::pair<int64_t, int64_t>>> unread(key_.cuts[0].lanes);
  // Each reading lane has one of the next so many positions, and every so manyth after it.
  const int64_t stride = key_.cuts.back().lanes;
  for (int64_t first = position; first < position + stride; ++first) {
    for (int64_t next = first; next < population_.total;) {
      const Spot spot = TraceToFirstCut(key_.cuts, population_.total, next);
      unread[spot.lane].emplace_back(spot.place, spot.end);
      next += (spot.end - spot.place) * stride;
    }
  }
  return unread;
}

std::vector<Backlog> Sequence::BacklogsAt(int64_t position, std::span<const Cutting> cuttings) {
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
      const auto draws_before = [&](int64_t place) {
        return EndOfDraws(cursor, {.lane = lane, .end = place});
      };
      const int64_t size = LaneSize(population_.total, key_.cuts[0].lanes, lane);
      if (size == 0 || draws_before(size) == 0) continue;
      EnterLane(cursor, lane);
      cursor.spans.back().cutting = cuttings[table];
      for (const auto& [begin, end] : unread_places[lane]) {
        AddPlaces(cursor.spans, cursor.shift + draws_before(begin),
                  cursor.shift + draws_before(end), unread);
      }
      AddPlaces(cursor.spans, cursor.shift + draws_before(size), LaneSpan::kEndless, unread);
    }
    backlogs.push_back(MakeBacklog(StreamOf(table), std::move(unread)));
  }
  return backlogs;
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
