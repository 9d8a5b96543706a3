#include "order/chunk_order.h"

#include <cassert>
#include <utility>

namespace recordmill {
namespace {

/// The index of the last of `starts` that is at most `value`. This binary search has no branch on
/// the data, which would be unpredictable.
int64_t LastAtMost(const std::vector<int64_t>& starts, int64_t value) {
  const int64_t* at = starts.data();
  for (size_t count = starts.size(); count > 1; count -= count / 2) {
    at += at[count / 2] <= value ? count / 2 : 0;
  }
  return at - starts.data();
}

}  // namespace

void FindPicks(std::span<const WindowPlace> places, std::span<Pick> picks,
               std::span<int64_t> chunk_indexes) {
  assert(picks.size() == places.size() && chunk_indexes.size() == places.size());
  // This is Permutation::operator() for all places at once. They take each step of the cycle walk
  // together, which lets the CPU overlap them. Until the last loop, `chunk_indexes` is borrowed to
  // list the places that are still out of range.
  const std::span<int64_t> walking = chunk_indexes;
  size_t count = 0;
  for (size_t i = 0; i < places.size(); ++i) {
    const Window& window = *places[i].window;
    assert(places[i].place >= window.begin && places[i].place < window.end);
    picks[i].row = places[i].place - window.begin + window.offset;
    if (window.permutation) walking[count++] = static_cast<int64_t>(i);
  }
  while (count > 0) {
    size_t still = 0;
    for (const int64_t i : walking.first(count)) {
      const Permutation& permutation = *places[i].window->permutation;
      const uint64_t value = permutation.Step(picks[i].row);
      picks[i].row = static_cast<int64_t>(value);
      // The place is always written and only sometimes kept, since a branch would be unpredictable.
      walking[still] = i;
      still += value >= permutation.size() ? 1 : 0;
    }
    count = still;
  }
  for (size_t i = 0; i < places.size(); ++i) {
    const Window& window = *places[i].window;
    if (window.chunks.empty()) {
      const Pick in_table = window.table->Find(picks[i].row);
      chunk_indexes[i] = in_table.chunk;
      picks[i] = {window.first_chunk + in_table.chunk, in_table.row};
    } else {
      const int64_t index = LastAtMost(window.starts, picks[i].row);
      chunk_indexes[i] = index;
      picks[i] = {window.chunks[index], picks[i].row - window.starts[index]};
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
  std::array<int64_t, kPrefixSpacing> chunks{};
  for (Prefix prefix; prefix.index < table.size();) {
    prefixes_.push_back(prefix);
    const auto run = std::span(chunks).first(std::min(kPrefixSpacing, table.size() - prefix.index));
    // In a loop of their own, the look-ups in the table can overlap their cache misses.
    for (int64_t& chunk : run) chunk = ChunkAt(prefix.index++);
    for (const int64_t chunk : run) {
      prefix.rows += table.rows(chunk);
      prefix.bytes += table.bytes(chunk);
    }
  }
}

ChunkOrder::Prefix ChunkOrder::Longer(const Prefix& prefix) const {
  const int64_t chunk = ChunkAt(prefix.index);
  return {prefix.index + 1, prefix.rows + table_.rows(chunk), prefix.bytes + table_.bytes(chunk)};
}

ChunkOrder::Prefix ChunkOrder::Shorter(const Prefix& prefix) const {
  const int64_t chunk = ChunkAt(prefix.index - 1);
  return {prefix.index - 1, prefix.rows - table_.rows(chunk), prefix.bytes - table_.bytes(chunk)};
}

ChunkOrder::Prefix ChunkOrder::PrefixBefore(int64_t row) const {
  if (!key_) {
    const int64_t chunk = table_.Find(row).chunk;
    return {chunk, table_.first_row(chunk)};
  }
  Prefix prefix = *(std::ranges::upper_bound(prefixes_, row, {}, &Prefix::rows) - 1);
  for (Prefix next = Longer(prefix); next.rows <= row; next = Longer(prefix)) prefix = next;
  return prefix;
}

Window ChunkOrder::ChainedWindowAt(int64_t lane_begin, int64_t lane_end, int64_t place) const {
  auto [row, chunks] = chains_->WindowAt(lane_begin, lane_end, place);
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

  // The window has the chunks that are in `last` and not in `first`. It starts as the one chunk of
  // `place`, and a shuffle then extends it in both directions.
  Prefix first = PrefixBefore(lane_begin + place);
  Prefix last = Longer(first);
  if (key_) {
    // The lane's bytes are split evenly, and a chunk belongs to the share in which it starts. Five
    // chunks of 1 MiB and a window of 3 MiB give two shares of 2.5 MiB, with 3 chunks and 2.
    const Prefix from = PrefixBefore(lane_begin);
    const Prefix to = Longer(PrefixBefore(lane_end - 1));
    const uint64_t bytes = to.bytes - from.bytes;
    const uint64_t windows = CeilDiv(bytes, window_);
    const auto share = [&](const Prefix& prefix) {
      return static_cast<uint64_t>(static_cast<__uint128_t>(prefix.bytes - from.bytes) * windows /
                                   bytes);
    };
    const uint64_t own = share(first);
    while (first.index > from.index && share(Shorter(first)) == own) first = Shorter(first);
    while (last.index < to.index && share(last) == own) last = Longer(last);
  }

  const int64_t begin = std::max(first.rows, lane_begin);
  Window window{.begin = begin - lane_begin,
                .end = std::min(last.rows, lane_end) - lane_begin,
                .table = &table_,
                .bytes = last.bytes - first.bytes};
  if (key_) window.permutation.emplace(window.end - window.begin, HashCombine(*key_, begin));
  for (Prefix prefix = first; prefix.index < last.index; prefix = Longer(prefix)) {
    window.chunks.push_back(ChunkAt(prefix.index));
    window.starts.push_back(prefix.rows - begin);
  }
  return window;
}

}  // namespace recordmill
