#include "codecs/inflated_size.h"

#include <gtest/gtest.h>
#include <zlib.h>

#include <random>
#include <vector>

namespace recordmill {
namespace {

/// Literals, and copies of every length from near and far.
std::vector<uint8_t> Repetitive(size_t size) {
  std::mt19937 random(size);
  std::vector<uint8_t> bytes;
  while (bytes.size() < size) {
    bytes.push_back(random() >> random() % 32);
    const size_t distance = 1 + (random() >> random() % 32) % bytes.size();
    for (size_t left = random() % 300 >> random() % 9; left > 0; --left) {
      bytes.push_back(bytes[bytes.size() - distance]);
    }
  }
  bytes.resize(size);
  return bytes;
}

std::vector<uint8_t> Deflate(std::vector<uint8_t> bytes, int level, int strategy) {
  z_stream stream{};
  EXPECT_EQ(deflateInit2(&stream, level, Z_DEFLATED, -15, 4, strategy), Z_OK);
  std::vector<uint8_t> out(2 * bytes.size() + 100);
  stream.next_in = bytes.data();
  stream.avail_in = bytes.size();
  stream.next_out = out.data();
  stream.avail_out = out.size();
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

TEST(InflatedSize, IsExactForEveryKindOfBlock) {
  for (const size_t size : {0, 1, 300, 200'000}) {
    for (const int level : {0, 1, 9}) {
      for (const int strategy : {Z_DEFAULT_STRATEGY, Z_FIXED, Z_HUFFMAN_ONLY, Z_RLE}) {
        EXPECT_EQ(InflatedSize(Deflate(Repetitive(size), level, strategy), UINT64_MAX), size);
      }
    }
  }
}

TEST(InflatedSize, StopsSoonAfterTheMost) {
  const uint64_t size = InflatedSize(Deflate(Repetitive(200'000), 6, Z_DEFAULT_STRATEGY), 1000);
  EXPECT_GT(size, 1000U);
  EXPECT_LE(size, 1258U);
}

// The sanitizers judge the rest.
TEST(InflatedSize, DamageEndsTheCount) {
  const std::vector<uint8_t> sound = Deflate(Repetitive(20'000), 6, Z_DEFAULT_STRATEGY);
  for (size_t at = 0; at < sound.size(); ++at) {
    EXPECT_LE(InflatedSize(Bytes(sound).first(at), UINT64_MAX), 20'000U);
    std::vector<uint8_t> changed = sound;
    changed[at] ^= 1 << at % 8;
    EXPECT_LE(InflatedSize(changed, 30'000), 30'000U + 0xFFFF);
  }
}

}  // namespace
}  // namespace recordmill
