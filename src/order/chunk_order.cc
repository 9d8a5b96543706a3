#include "order/chunk_order.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <utility>

namespace recordmill {
namespace {

/// Finds the chunk of each row, among `chunks` chunks whose first rows start_of(index) gives. The
/// binary searches advance together and without branches, so the CPU overlaps them.
template <typename StartOf>
void FindChunks(int64_t chunks, StartOf start_of, std::span<const uint64_t> rows,
                std::span<int64_t> indexes) {
  std::ranges::fill(indexes, 0);
  for (int64_t count = chunks; count > 1; count -= count / 2) {
    for (size_t i = 0; i < rows.size(); ++i) {
      const int64_t middle = indexes[i] + count / 2;
      const bool reached = start_of(middle) <= static_cast<int64_t>(rows[i]);
      indexes[i] += (count / 2) & -int64_t{reached};
    }
  }
}

/// FindPicks() for places of one window. `rows` holds their numbers within it, and is overwritten.
void FindPicksIn(const Window& window, std::span<uint64_t> rows, std::span<Pick> picks,
                 std::span<int64_t> chunk_indexes) {
  if (window.permutation) window.permutation->Apply(rows);
  const auto find = [&](int64_t chunks, auto start_of, auto number_of) {
    FindChunks(chunks, start_of, rows, chunk_indexes);
    for (size_t i = 0; i < rows.size(); ++i) {
      const int64_t index = chunk_indexes[i];
      picks[i] = {number_of(index), static_cast<int64_t>(rows[i]) - start_of(index)};
    }
  };
  if (window.chunks.empty()) {
    find(
        window.table->size(), [&table = *window.table](int64_t i) { return table.first_row(i); },
        [&](int64_t i) { return window.first_chunk + i; });
  } else {
    find(
        std::ssize(window.starts), [starts = window.starts.data()](int64_t i) { return starts[i]; },
        [&](int64_t i) { return window.chunks[i]; });
  }
}

}  // namespace

void FindPicks(std::span<const WindowPlace> places, std::span<Pick> picks,
               std::span<int64_t> chunk_indexes) {
  assert(picks.size() == places.size() && chunk_indexes.size() == places.size());
  // Places are taken in runs of one window, which are short enough to stay in the first cache.
  std::array<uint64_t, 512> rows;
  for (size_t first = 0, count = 0; first < places.size(); first += count) {
    const Window& window = *places[first].window;
    const size_t most = std::min(rows.size(), places.size() - first);
    for (count = 0; count < most && places[first + count].window == &window; ++count) {
      const int64_t place = places[first + count].place;
      assert(place >= window.begin && place < window.end);
      rows[count] = place - window.begin + window.offset;
    }
    FindPicksIn(window, {rows.data(), count}, picks.subspan(first, count),
                chunk_indexes.subspan(first, count));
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
