#include "source/gather.h"

#include <gtest/gtest.h>

namespace recordmill {
namespace {

TEST(DecodeSoundRows, OneBadRowCostsOneMoreCall) {
  constexpr size_t kBad = 70;
  int calls = 0;
  const auto decode = [&](std::span<const size_t> rows) {
    ++calls;
    if (std::ranges::count(rows, kBad) > 0) throw BadRow(kBad, Damage{.cause = "bad"});
    return MakeBatch(arrow::schema(arrow::FieldVector()), rows.size(), {});
  };
  std::vector<size_t> reported;
  const Gathered rows =
      DecodeSoundRows(100, decode, [&](const BadRow& bad) { reported.push_back(bad.row); });
  EXPECT_EQ(calls, 2);
  EXPECT_EQ(rows.batch->num_rows(), 99);
  EXPECT_EQ(rows.lost, std::vector{kBad});
  EXPECT_EQ(reported, std::vector{kBad});
}

}  // namespace
}  // namespace recordmill
