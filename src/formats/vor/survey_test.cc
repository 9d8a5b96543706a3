#include "formats/vor/survey.h"

#include <gtest/gtest.h>

namespace recordmill::vor {
namespace {

TEST(VorFindings, MoreSystemColumnsThanMetricsAreRefused) {
  using namespace std::string_view_literals;
  EXPECT_EQ(Contents::Parse("\0\1\0\1a\0\0"sv).metrics.size(), 1U);
  EXPECT_THROW(Contents::Parse("\0\2\0\1a\0\0"sv), BadData);
}

}  // namespace
}  // namespace recordmill::vor
