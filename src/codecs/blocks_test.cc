#include "codecs/blocks.h"

#include <gtest/gtest.h>

#include "base/fail.h"

namespace recordmill {
namespace {

constexpr Compression kAll[] = {Compression::kGzip, Compression::kZlib, Compression::kZstd};

std::string Numbers(size_t size) {
  std::string text;
  for (int i = 0; text.size() < size; ++i) text += std::to_string(i % 777);
  return text.substr(0, size);
}

void Unbounded(size_t /*used*/) {}

TEST(DecompressBlock, AppendsOneStreamAndSaysWhereItEnded) {
  for (const Compression compression : kAll) {
    for (const size_t size : {0, 1, 4096, 900'000}) {
      const std::string text = Numbers(size);
      Buffer block = CompressBlock(compression, AsBytes(text), 1);
      const size_t stored = block.size();
      block.Append(AsBytes("and something else"));
      Buffer out = Buffer::CopyOf(AsBytes("before"));
      EXPECT_EQ(DecompressBlock(compression, block.bytes(), out, Unbounded), stored);
      EXPECT_TRUE(AsText(out.bytes()) == "before" + text) << CompressionName(compression);
    }
  }
}

TEST(DecompressBlock, RefusesEveryCutAndAWrongChecksum) {
  for (const Compression compression : kAll) {
    Buffer block = CompressBlock(compression, AsBytes(Numbers(300)), 6);
    Buffer out;
    for (size_t cut = 0; cut < block.size(); ++cut) {
      EXPECT_FALSE(DecompressBlock(compression, block.bytes().first(cut), out, Unbounded)) << cut;
    }
    block.data()[block.size() - 1] ^= 1;
    EXPECT_FALSE(DecompressBlock(compression, block.bytes(), out, Unbounded));
  }
}

TEST(DecompressBlock, TheCallerCanStopItEarly) {
  for (const Compression compression : kAll) {
    const Buffer block = CompressBlock(compression, AsBytes(std::string(kMiB, 'x')), 1);
    Buffer out;
    const auto refuse = [](size_t) { Corrupt("too large"); };
    EXPECT_THROW(DecompressBlock(compression, block.bytes(), out, refuse), BadData);
    EXPECT_LT(out.size(), kMiB / 8);
  }
}

TEST(MeasureZlibBlock, IsExactUpToTheBoundAndStopsSoonAfterIt) {
  const Buffer block = CompressBlock(Compression::kZlib, AsBytes(Numbers(3 * kMiB)), 1);
  EXPECT_EQ(MeasureZlibBlock(block.bytes(), 3 * kMiB), 3 * kMiB);
  EXPECT_GT(MeasureZlibBlock(block.bytes(), 1000), 1000U);
  EXPECT_LT(MeasureZlibBlock(block.bytes(), 1000), kMiB);
  EXPECT_LT(MeasureZlibBlock(block.bytes().first(block.size() / 2), UINT64_MAX), 3 * kMiB);
}

}  // namespace
}  // namespace recordmill
