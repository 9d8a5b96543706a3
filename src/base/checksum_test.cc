#include "base/checksum.h"

#include <gtest/gtest.h>
#include <zlib.h>

#include <vector>

#include "base/crc_join.h"

namespace recordmill {
namespace {

TEST(Crc32, AgreesWithZlibAtEverySizeAndAlignment) {
  std::vector<uint8_t> bytes(3000);
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = Scramble(i);
  for (uint32_t size = 0; size + 32 < bytes.size(); ++size) {
    const Bytes part = Bytes(bytes).subspan(size % 32, size);
    const auto so_far = static_cast<uint32_t>(Scramble(size % 3));
    ASSERT_EQ(Crc32(part, so_far), crc32(so_far, part.data(), size)) << size << " bytes";
  }
}

TEST(Crc32c, ShortRunsAgreeWithGoingByteByByte) {
  EXPECT_EQ(Crc32c(AsBytes("123456789")), 0xE3069283);
  const Bytes text = AsBytes("a run of more than sixteen bytes");
  uint32_t crc = 7;
  for (size_t size = 0; size < text.size(); crc = Crc32c(text.subspan(size++, 1), crc)) {
    EXPECT_EQ(Crc32c(text.first(size), 7), crc) << size << " bytes";
  }
}

TEST(Crc32c, BothJoinsGiveTheChecksumOfTheWhole) {
  std::vector<uint8_t> bytes(2 * kMiB);
  for (size_t i = 0; i < bytes.size(); i += 101) bytes[i] = Scramble(i);
  const uint32_t whole = Crc32c(bytes);
  for (size_t size = 0; size < bytes.size(); size = 4 * size + 1) {
    const uint32_t first = Crc32c(Bytes(bytes).first(bytes.size() - size));
    const uint32_t second = Crc32c(Bytes(bytes).last(size));
    EXPECT_EQ(JoinCrc32c(first, second, size), whole) << size << " bytes";
    EXPECT_EQ(JoinCrc32cPortable(first, second, size), whole) << size << " bytes";
  }
  EXPECT_EQ(JoinCrc32c(1, 2, UINT64_MAX), JoinCrc32cPortable(1, 2, UINT64_MAX));
}

}  // namespace
}  // namespace recordmill
