#include "base/streaming_copy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace recordmill {
namespace {

TEST(StreamingCopy, AgreesWithAPlainCopyAtEveryAlignment) {
  std::vector<uint8_t> from(250);
  std::iota(from.begin(), from.end(), 1);
  for (size_t start = 0; start < 64; ++start) {
    for (size_t size = 0; size <= from.size(); ++size) {
      std::vector<uint8_t> streamed(400), plain(400);
      StreamingCopy(&streamed[start], Bytes(from).first(size));
      std::copy_n(from.data(), size, &plain[start]);
      ASSERT_EQ(streamed, plain) << size << " bytes to " << start;
    }
  }
}

}  // namespace
}  // namespace recordmill
