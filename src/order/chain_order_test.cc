#include <gtest/gtest.h>

#include <map>
#include <numeric>
#include <random>

#include "order/sequence.h"

namespace recordmill {
namespace {

std::vector<Pick> Epoch(const ChunkTable& table, OrderKey key) {
  const Population population{{&table}, {}, table.num_rows()};
  std::vector<int64_t> positions(table.num_rows());
  std::iota(positions.begin(), positions.end(), 0);
  return Sequence(population, std::move(key)).PicksAt(positions);
}

/// Files of one frame each, with one row in each chunk of 4 MiB.
ChunkTable Frames(int64_t files, int64_t least_chunks) {
  ChunkTable table;
  for (int64_t file = 0; file < files; ++file) {
    for (int64_t i = 0; i < least_chunks + file % 7; ++i) table.Add(1, 4 * kMiB, i > 0);
  }
  return table;
}

// Users' saved states depend on these numbers. They may never change.
TEST(ChainOrder, GoldenValues) {
  const std::vector<Pick> picks = Epoch(Frames(100, 20), {true, 7, 1, 64 * kMiB, {{0, 3}}});
  std::vector<int64_t> chunks;
  for (const size_t position : {0, 1, 2, 1000, 2294}) chunks.push_back(picks[position].chunk);
  EXPECT_EQ(chunks, (std::vector<int64_t>{1237, 868, 569, 1070, 1994}));
}

TEST(ChainOrder, AnyChainsAndAnyCutsGiveEachRowOnce) {
  std::mt19937_64 random(1);
  const auto up_to = [&](uint64_t most) { return 1 + static_cast<int64_t>(random() % most); };
  for (int trial = 0; trial < 400; ++trial) {
    ChunkTable table;
    for (int64_t left = up_to(80); left > 0; --left) table.Add(up_to(9), up_to(100), up_to(5) > 1);
    table.LimitOpenChains(up_to(20));
    OrderKey key{true, random(), trial, static_cast<uint64_t>(up_to(900))};
    for (int64_t at = 0; at < table.num_rows(); at += up_to(table.num_rows())) {
      key.cuts.push_back({at, up_to(9)});
    }
    std::vector<Pick> picks = Epoch(table, key);
    std::ranges::sort(picks);
    for (int64_t row = 0; row < table.num_rows(); ++row) {
      ASSERT_EQ(picks[row], table.Find(row)) << trial;
    }
  }
}

TEST(ChainOrder, ATerabyteIsDecodedOnceButForOneChainPerLane) {
  const ChunkTable table = Frames(256, 1024);
  constexpr int64_t kLanes = 64;
  // With a window of one chunk, the rows show the order in which chunks are loaded.
  const std::vector<Pick> picks = Epoch(table, {true, 7, 0, 1, {{0, kLanes}}});
  int64_t decoded = 0;
  for (int64_t lane = 0; lane < kLanes; ++lane) {
    std::map<int64_t, int64_t> next_chunks;  // By chain.
    for (size_t position = lane; position < picks.size(); position += kLanes) {
      const int64_t chunk = picks[position].chunk;
      const int64_t chain = table.ChainOf(chunk).begin;
      int64_t& next = next_chunks.try_emplace(chain, chain).first->second;
      ASSERT_GE(chunk, next);
      decoded += chunk + 1 - std::exchange(next, chunk + 1);
    }
  }
  EXPECT_LT(decoded, table.size() * 13 / 10);
}

}  // namespace
}  // namespace recordmill
