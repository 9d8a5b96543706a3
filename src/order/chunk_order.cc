#include "order/chunk_order.h"

#include <utility>

namespace recordmill {
namespace {

/// The last of `starts` that is at most `value`; without branches, which would be unpredictable.
int64_t LastAtMost(const std::vector<int64_t>& starts, int64_t value) {
  const int64_t* at = starts.data();
  for (size_t count = starts.size(); count > 1; count -= count / 2) {
    at += at[count / 2] <= value ? count / 2 : 0;
  }
  return at - starts.data();
}

}  // namespace

void FindPicks(std::span<const Seat> seats, std::span<Pick> picks, std::span<int64_t> pieces) {
  // All seats take each step of the walk together, which lets the CPU overlap them. `pieces` holds
  // the seats that are still walking.
  size_t walking = 0;
  for (size_t i = 0; i < seats.size(); ++i) {
    const Window& window = *seats[i].window;
    picks[i].row = seats[i].place - window.begin + window.offset;
    if (window.permutation) pieces[walking++] = static_cast<int64_t>(i);
  }
  while (walking > 0) {
    size_t still = 0;
    for (const int64_t i : pieces.first(walking)) {
      const Permutation& permutation = *seats[i].window->permutation;
      const uint64_t value = permutation.Step(picks[i].row);
      picks[i].row = static_cast<int64_t>(value);
      pieces[still] = i;
      still += value >= permutation.size() ? 1 : 0;
    }
    walking = still;
  }
  for (size_t i = 0; i < seats.size(); ++i) {
    const Window& window = *seats[i].window;
    if (window.chunks.empty()) {
      picks[i] = window.table->Find(picks[i].row);
      pieces[i] = std::exchange(picks[i].chunk, picks[i].chunk + window.first_chunk);
    } else {
      pieces[i] = LastAtMost(window.starts, picks[i].row);
      picks[i] = {window.chunks[pieces[i]], picks[i].row - window.starts[pieces[i]]};
    }
  }
}

ChunkOrder::ChunkOrder(const ChunkTable& table, std::optional<uint64_t> key, uint64_t window,
                       int64_t most_chains)
    : table_(table), key_(key), window_(window), shuffled_(table.size(), key.value_or(0)) {
  if (!key || window == kWholeData) return;
  if (table.has_chains()) {
    chains_.emplace(table, *key, window, most_chains);
    return;
  }
  std::array<int64_t, kMarkSpacing> chunks{};
  for (Mark mark; mark.index < table.size();) {
    marks_.push_back(mark);
    const auto run = std::span(chunks).first(std::min(kMarkSpacing, table.size() - mark.index));
    // Apart from the arithmetic, the look-ups in the table can miss the cache side by side.
    for (int64_t& chunk : run) chunk = ChunkAt(mark.index++);
    for (const int64_t chunk : run) {
      mark.rows += table.rows(chunk);
      mark.bytes += table.bytes(chunk);
    }
  }
}

ChunkOrder::Mark ChunkOrder::After(const Mark& mark) const {
  const int64_t chunk = ChunkAt(mark.index);
  return {mark.index + 1, mark.rows + table_.rows(chunk), mark.bytes + table_.bytes(chunk)};
}

ChunkOrder::Mark ChunkOrder::Before(const Mark& mark) const {
  const int64_t chunk = ChunkAt(mark.index - 1);
  return {mark.index - 1, mark.rows - table_.rows(chunk), mark.bytes - table_.bytes(chunk)};
}

ChunkOrder::Mark ChunkOrder::MarkOf(int64_t row) const {
  if (!key_) {
    const int64_t chunk = table_.Find(row).chunk;
    return {chunk, table_.first_row(chunk)};
  }
  Mark mark = *(std::ranges::upper_bound(marks_, row, {}, &Mark::rows) - 1);
  for (Mark next = After(mark); next.rows <= row; next = After(mark)) mark = next;
  return mark;
}

Window ChunkOrder::ChainedWindowAt(int64_t lane_begin, int64_t lane_end, int64_t place) const {
  auto [row, chunks] = chains_->StretchAt(lane_begin, lane_end, place);
  Window window{.begin = std::max<int64_t>(row, 0), .chunks = std::move(chunks), .table = &table_};
  for (const int64_t chunk : window.chunks) {
    window.starts.push_back(row - window.begin);
    window.bytes += table_.bytes(chunk);
    row += table_.rows(chunk);
  }
  window.end = std::min(row, lane_end - lane_begin);
  window.permutation.emplace(window.end - window.begin,
                             HashCombine(*key_, lane_begin + window.begin));
  return window;
}

Window ChunkOrder::WindowAt(int64_t lane_begin, int64_t lane_end, int64_t place) const {
  if (key_ && window_ == kWholeData) {
    return {.end = lane_end - lane_begin,
            .offset = lane_begin,
            .permutation = Permutation(table_.num_rows(), *key_),
            .table = &table_,
            .bytes = table_.total_bytes()};
  }

  if (chains_) return ChainedWindowAt(lane_begin, lane_end, place);

  Mark first = MarkOf(lane_begin + place);
  Mark last = After(first);
  if (key_) {
    // The lane's bytes are split evenly, and a chunk belongs to the share in which it starts.
    const Mark from = MarkOf(lane_begin);
    const Mark to = After(MarkOf(lane_end - 1));
    const uint64_t bytes = to.bytes - from.bytes;
    const uint64_t windows = CeilDiv(bytes, window_);
    const auto share = [&](const Mark& mark) {
      return static_cast<uint64_t>(static_cast<__uint128_t>(mark.bytes - from.bytes) * windows /
                                   bytes);
    };
    const uint64_t own = share(first);
    while (first.index > from.index && share(Before(first)) == own) first = Before(first);
    while (last.index < to.index && share(last) == own) last = After(last);
  }

  const int64_t begin = std::max(first.rows, lane_begin);
  Window window{.begin = begin - lane_begin,
                .end = std::min(last.rows, lane_end) - lane_begin,
                .table = &table_,
                .bytes = last.bytes - first.bytes};
  if (key_) window.permutation.emplace(window.end - window.begin, HashCombine(*key_, begin));
  for (Mark mark = first; mark.index < last.index; mark = After(mark)) {
    window.chunks.push_back(ChunkAt(mark.index));
    window.starts.push_back(mark.rows - begin);
  }
  return window;
}

}  // namespace recordmill
