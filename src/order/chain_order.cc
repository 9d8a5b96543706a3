#include "order/chain_order.h"

#include <cassert>

#include "base/permutation.h"

namespace recordmill {
namespace {

/// If `whole` bytes are divided into `parts` equal shares, returns the share that has `offset`.
uint64_t EqualPartAt(uint64_t offset, uint64_t whole, uint64_t parts) {
  return static_cast<uint64_t>(static_cast<__uint128_t>(offset) * parts / whole);
}

}  // namespace

ChainOrder::ChainOrder(const ChunkTable& table, uint64_t key, uint64_t window, int64_t most_chains)
    : table_(table),
      key_(key),
      window_(window),
      strands_(std::min(table.open_chains(), most_chains)) {
  std::vector<int64_t> stored;
  for (int64_t chunk = 0; chunk < table.size(); chunk = table.ChainOf(chunk).end) {
    stored.push_back(chunk);
  }
  const Permutation shuffled(stored.size(), key);
  int64_t rows = 0;
  for (size_t i = 0; i < stored.size(); ++i) {
    const Chain chain = table.ChainOf(stored[shuffled(i)]);
    chains_.push_back(chain.begin);
    first_rows_.push_back(rows);
    rows += table.first_row(chain.end) - table.first_row(chain.begin);
  }
}

std::pair<std::vector<int64_t>, int64_t> ChainOrder::ChunksOf(int64_t begin, int64_t end) const {
  size_t chain = std::ranges::upper_bound(first_rows_, begin) - first_rows_.begin() - 1;
  const Pick first = table_.Find(table_.first_row(chains_[chain]) + begin - first_rows_[chain]);
  std::vector<int64_t> chunks;
  int64_t chunk = first.chunk;
  int64_t chain_end = table_.ChainOf(chunk).end;
  for (int64_t row = begin - first.row; row < end; ++chunk) {
    if (chunk == chain_end) {
      ++chain;
      chunk = chains_[chain];
      chain_end = table_.ChainOf(chunk).end;
    }
    chunks.push_back(chunk);
    row += table_.rows(chunk);
  }
  return {std::move(chunks), -first.row};
}

std::vector<int64_t> ChainOrder::Interleave(const std::vector<int64_t>& chunks,
                                            uint64_t bytes) const {
  // A chain belongs to the strand in whose share of the bytes it starts.
  std::vector<size_t> strand_starts;
  uint64_t before = 0;
  uint64_t strand = 0;
  for (size_t i = 0; i < chunks.size(); ++i) {
    const uint64_t share = EqualPartAt(before, bytes, strands_);
    if (i == 0 || (share != strand && table_.ChainOf(chunks[i]).begin == chunks[i])) {
      strand_starts.push_back(i);
      strand = share;
    }
    before += table_.bytes(chunks[i]);
  }
  strand_starts.push_back(chunks.size());

  // Chunk j of a strand of n is due at (j + phase) / n of the way through the lane, in units of
  // 2^-32. Each strand has its own phase below 1, so that equal strands do not all move at once.
  std::vector<std::pair<uint64_t, size_t>> due;
  for (size_t s = 0; s + 1 < strand_starts.size(); ++s) {
    const uint64_t count = strand_starts[s + 1] - strand_starts[s];
    const uint64_t phase = HashCombine(key_, chunks[strand_starts[s]]) >> 32;
    for (uint64_t j = 0; j < count; ++j) {
      due.emplace_back(((j << 32) + phase) / count, strand_starts[s] + j);
    }
  }
  // The two chunks that may be shared with other lanes stay at the ends.
  due.front().first = 0;
  due.back().first = UINT64_MAX;
  std::ranges::sort(due);
  std::vector<int64_t> order;
  order.reserve(due.size());
  for (const auto& [time, i] : due) order.push_back(chunks[i]);
  assert(order.front() == chunks.front() && order.back() == chunks.back());
  return order;
}

ChainOrder::Lane ChainOrder::MakeLane(int64_t begin, int64_t end) const {
  auto [chunks, row] = ChunksOf(begin, end);
  uint64_t bytes = 0;
  for (const int64_t chunk : chunks) bytes += table_.bytes(chunk);
  Lane lane{Interleave(chunks, bytes), {}, {}};

  // The lane's bytes are split evenly, and a chunk belongs to the window in which it starts.
  const uint64_t windows = CeilDiv(bytes, window_);
  uint64_t before = 0;
  uint64_t window = 0;
  for (size_t i = 0; i < lane.chunks.size(); ++i) {
    const uint64_t share = EqualPartAt(before, bytes, windows);
    if (i == 0 || share != window) {
      lane.window_starts.push_back(i);
      lane.window_rows.push_back(row);
    }
    window = share;
    before += table_.bytes(lane.chunks[i]);
    row += table_.rows(lane.chunks[i]);
  }
  lane.window_starts.push_back(lane.chunks.size());
  return lane;
}

ChainOrder::LaneWindow ChainOrder::WindowAt(int64_t lane_begin, int64_t lane_end, int64_t place) {
  assert(place >= 0 && place < lane_end - lane_begin);
  Lane& lane = lanes_[{lane_begin, lane_end}];
  if (lane.chunks.empty()) lane = MakeLane(lane_begin, lane_end);
  const size_t window =
      std::ranges::upper_bound(lane.window_rows, place) - lane.window_rows.begin() - 1;
  const int64_t* const chunks = lane.chunks.data();
  return {lane.window_rows[window],
          {chunks + lane.window_starts[window], chunks + lane.window_starts[window + 1]}};
}

}  // namespace recordmill
