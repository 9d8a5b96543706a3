#include "payloads/tensor/survey.h"

#include <gtest/gtest.h>

#include "base/fail.h"

namespace recordmill::tensor {
namespace {

TEST(PaddleFindings, AnUnknownElementTypeIsRefused) {
  using namespace std::string_view_literals;
  Findings found;
  found.Merge("\1\0\0\6\0\1\0"sv);
  EXPECT_EQ(found.tensors.size(), 1U);
  EXPECT_THROW(found.Merge("\1\0\0\7\0\1\0"sv), BadData);
}

}  // namespace
}  // namespace recordmill::tensor
