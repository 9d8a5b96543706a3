#include "order/mixture_pattern.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

namespace recordmill {
namespace {

TEST(MixturePattern, CountsEachTablesDrawsAndStaysNearItsShare) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<int64_t> counts(1 + random() % 12);
    for (int64_t& count : counts) count = static_cast<int64_t>(random() % (1 + random() % 60));
    const int64_t total = std::reduce(counts.begin(), counts.end());
    const MixturePattern pattern(counts, random());
    std::vector<int64_t> seen(counts.size());
    for (int64_t place = 0; place < total; ++place) {
      for (size_t table = 0; table < counts.size(); ++table) {
        ASSERT_EQ(pattern.DrawsBefore(table, place), seen[table]) << trial;
        // Each of up to four halvings is less than one draw off.
        ASSERT_LT(std::abs(seen[table] * total - place * counts[table]), 4 * total) << trial;
      }
      const auto [table, before] = pattern.Draw(place);
      ASSERT_EQ(before, seen[table]++) << trial;
    }
    ASSERT_EQ(seen, counts) << trial;
    ASSERT_EQ(pattern.DrawsBefore(0, total), counts[0]) << trial;
  }
}

TEST(MixturePattern, CountsPast2To32) {
  constexpr int64_t kUnit = int64_t{1} << 58;
  const MixturePattern pattern({3 * kUnit, kUnit}, 5);
  EXPECT_EQ(pattern.DrawsBefore(1, 2 * kUnit), kUnit / 2);
  EXPECT_GE(pattern.Draw(4 * kUnit - 1).second, kUnit - 1);
}

}  // namespace
}  // namespace recordmill
