#include "base/buffer.h"

#include <gtest/gtest.h>

namespace recordmill {
namespace {

TEST(Buffer, KeepsItsBytesAsItGrowsFromSmallToHuge) {
  // The second time round, the pool has blocks to reuse.
  for (int round = 0; round < 2; ++round) {
    Buffer buffer;
    for (size_t size = 1; size < 200 * kMiB; size *= 3) {
      buffer.Resize(size);
      buffer.data()[size - 1] = size % 251;
    }
    for (size_t size = 1; size <= buffer.size(); size *= 3) {
      ASSERT_EQ(buffer.data()[size - 1], size % 251) << size;
    }
  }
}

}  // namespace
}  // namespace recordmill
