#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <set>

#include "order/schedule.h"
#include "order/sequence.h"

namespace recordmill {
namespace {

ChunkTable EvenChunks(int64_t chunks, int64_t rows) {
  ChunkTable table;
  for (int64_t i = 0; i < chunks; ++i) table.Add(rows, kMiB);
  return table;
}

/// The rows at every `stride`th position of [begin, end).
std::vector<int64_t> Rows(const ChunkTable& table, OrderKey key, int64_t begin, int64_t end,
                          int64_t stride = 1) {
  const Population population{{&table}, {}, table.num_rows()};
  std::vector<int64_t> rows;
  for (int64_t position = begin; position < end; position += stride) rows.push_back(position);
  const std::vector<Pick> picks = Sequence(population, std::move(key)).PicksAt(rows);
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = table.first_row(picks[i].chunk) + picks[i].row;
  return rows;
}

// Users' saved states depend on these numbers. They may never change.
TEST(Order, GoldenValues) {
  const ChunkTable table = EvenChunks(1000, 1001);
  using List = std::vector<int64_t>;
  EXPECT_EQ(Rows(table, {true, 7, 0, 32 * kMiB, {{0, 1}}}, 0, 4),
            (List{984199, 907616, 718452, 216130}));
  EXPECT_EQ(Rows(table, {true, 7, 3, 32 * kMiB, {{0, 8}}}, 900'000, 900'004),
            (List{187240, 424733, 202547, 595491}));
  EXPECT_EQ(Rows(table, {true, 7, 3, kWholeData, {{0, 8}}}, 0, 4),
            (List{918743, 470018, 453967, 526372}));
  EXPECT_EQ(Rows(table, {true, 7, 3, 32 * kMiB, {{0, 8}, {500, 3}}}, 700'000, 700'004),
            (List{802571, 132013, 750985, 240279}));
}

TEST(Order, DataThatFitsInAWindowIsOnePermutationInVersion2) {
  const ChunkTable table = EvenChunks(32, 1001);
  const auto rows = [&](uint64_t window, int version) {
    return Rows(table, {true, 7, 3, window, {{0, 8}}, version}, 0, 64);
  };
  EXPECT_EQ(rows(32 * kMiB, 2), rows(kWholeData, 1));
  EXPECT_NE(rows(32 * kMiB, 1), rows(kWholeData, 1));
  EXPECT_EQ(rows(31 * kMiB, 2), rows(31 * kMiB, 1));
}

TEST(Order, SourcesShareTheWindowByWeightInVersion2) {
  const ChunkTable small = EvenChunks(4, 10);
  const ChunkTable large = EvenChunks(1000, 10);
  const Population population{{&large, &small, &large}, {3, 4, 1}, 1000};
  using Windows = std::vector<uint64_t>;
  EXPECT_EQ(WindowsOfTables(population, 100 * kMiB, 2),
            (Windows{72 * kMiB, kWholeData, 24 * kMiB}));
  EXPECT_EQ(WindowsOfTables(population, 100 * kMiB, 1), Windows(3, 100 * kMiB));
}

TEST(Order, AnyTableAndAnyCutsGiveEachRowOnce) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 400; ++trial) {
    ChunkTable table;
    for (uint64_t i = 1 + random() % (trial % 20 == 0 ? 900 : 20); i > 0; --i) {
      table.Add(1 + static_cast<int64_t>(random() % 9), 1 + random() % 100);
    }
    const int64_t total = table.num_rows();
    OrderKey key{trial % 5 != 0, random(), trial, trial % 7 == 0 ? kWholeData : 1 + random() % 400};
    key.version = 1 + trial % 2;
    for (int64_t at = 0; at < total; at += 1 + static_cast<int64_t>(random() % total)) {
      key.cuts.push_back({at, 1 + static_cast<int64_t>(random() % 9)});
    }
    std::vector<int64_t> rows = Rows(table, key, 0, total);
    std::vector<int64_t> all(total);
    std::iota(all.begin(), all.end(), 0);
    std::ranges::sort(rows);
    ASSERT_EQ(rows, all) << trial;
  }
}

TEST(Order, RanksTogetherReadTheDataAboutOnceEvenAfterARecut) {
  const ChunkTable table = EvenChunks(64 * 64, 20);
  const int64_t total = table.num_rows();
  for (const auto& [from, ranks] : {std::pair<int64_t, int64_t>{0, 64}, {64 * 100, 63}}) {
    OrderKey key{true, 1, 0, 8 * kMiB, {{0, 64}}};
    if (from > 0) key.cuts.push_back({from, ranks});
    size_t loads = 0;
    for (int64_t rank = 0; rank < ranks; ++rank) {
      std::set<int64_t> chunks;
      for (const int64_t row : Rows(table, key, from + rank, total, ranks)) chunks.insert(row / 20);
      loads += chunks.size();
    }
    EXPECT_LT(static_cast<double>(loads), (from > 0 ? 1.3 : 1.01) * 64 * 64);
  }
}

TEST(Order, SmallPermutationsAreUnbiased) {
  constexpr int kTrials = 24'000;
  std::map<int, int> counts;
  for (int key = 0; key < kTrials; ++key) {
    const Permutation shuffled(4, key);
    ++counts[static_cast<int>(shuffled(0) * 16 + shuffled(1) * 4 + shuffled(2))];
  }
  ASSERT_EQ(counts.size(), 24U);
  double chi_squared = 0;
  for (const auto& [order, count] : counts)
    chi_squared += (count - 1000.0) * (count - 1000.0) / 1000;
  EXPECT_LT(chi_squared, 50);  // One fair run in a thousand exceeds this, at 23 degrees of freedom.
}

TEST(Order, ABatchOfSortedDataHoldsManyClasses) {
  const ChunkTable table = EvenChunks(1280, 1000);
  for (const auto& [window, least] : {std::pair{256 * kMiB, 140U}, {kWholeData, 210U}}) {
    std::set<int64_t> classes;
    for (const int64_t row : Rows(table, {true, 1, 0, window, {{0, 1}}}, 0, 256))
      classes.insert(row / 1280);
    EXPECT_GT(classes.size(), least);
  }
}

}  // namespace
}  // namespace recordmill
