#include "formats/arrayrecord/hash.h"

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

namespace recordmill::arrayrecord {
namespace {

std::vector<uint8_t> Counting(size_t size) {
  std::vector<uint8_t> bytes(size);
  std::iota(bytes.begin(), bytes.end(), 0);
  return bytes;
}

TEST(RiegeliHash, GivesTheKnownValues) {
  EXPECT_EQ(Hash(Counting(0)), 0x72c3b1e9c0139fe1);
  EXPECT_EQ(Hash(Counting(33)), 0xec2f920014eaa741);
}

TEST(RiegeliHash, AgreesWithItsPortableTwin) {
  const std::vector<uint8_t> bytes = Counting(300);
  for (size_t start = 0; start < 4; ++start) {
    for (size_t size = 0; start + size <= bytes.size(); ++size) {
      const Bytes part = Bytes(bytes).subspan(start, size);
      ASSERT_EQ(Hash(part), PortableHash(part)) << size << " bytes from " << start;
    }
  }
}

}  // namespace
}  // namespace recordmill::arrayrecord
