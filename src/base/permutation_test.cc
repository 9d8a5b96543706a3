#include "base/permutation.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace recordmill {
namespace {

TEST(Permutation, AppliedToManyValuesItGivesWhatItGivesForEach) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 400; ++trial) {
    // Sizes of every width, from those that need long cycle walks to those with 32-bit halves.
    const uint64_t size = std::max<uint64_t>(random() >> (trial % 64), 1);
    const Permutation permutation(size, random());
    std::vector<uint64_t> values(random() % (trial % 3 == 0 ? 1200 : 40));
    std::vector<uint64_t> expected;
    for (uint64_t& value : values) {
      value = random() % size;
      expected.push_back(permutation(value));
    }
    permutation.Apply(values);
    ASSERT_EQ(values, expected) << "size " << size;
  }
}

}  // namespace
}  // namespace recordmill
