#include "codecs/inflater.h"

#include <gtest/gtest.h>
#include <zlib.h>

#include <map>
#include <random>

namespace recordmill {
namespace {

constexpr int kGzipWindowBits = 15 + 16;

std::string Words(size_t size) {
  std::mt19937 random(1);
  std::string text;
  while (text.size() < size) text += std::to_string(random() % 3000) + ' ';
  return text;
}

std::string Gzip(std::string text, int level) {
  z_stream stream{};
  deflateInit2(&stream, level, Z_DEFLATED, kGzipWindowBits, 8, Z_DEFAULT_STRATEGY);
  std::string out(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = out.size();
  deflate(&stream, Z_FINISH);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

/// The inflated offset of each block's start, by its bit in the file, as zlib finds them.
std::map<uint64_t, uint64_t> ZlibBlockStarts(std::string gzip, size_t size) {
  std::string out(size + 1, '\0');
  z_stream stream{};
  inflateInit2(&stream, kGzipWindowBits);
  stream.next_in = reinterpret_cast<Bytef*>(gzip.data());
  stream.avail_in = gzip.size();
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = out.size();
  std::map<uint64_t, uint64_t> starts;
  while (inflate(&stream, Z_BLOCK) == Z_OK) {
    starts[stream.total_in * 8 - (stream.data_type & 7)] = stream.total_out;
  }
  inflateEnd(&stream);
  return starts;
}

std::string ReadUpTo(Inflater& inflater, size_t most) {
  std::string out(most, '\0');
  size_t size = 0;
  for (size_t got = 1; got > 0 && size < most; size += got) {
    got = *inflater.Read({reinterpret_cast<uint8_t*>(out.data()) + size, most - size});
  }
  return out.substr(0, size);
}

TEST(Inflater, RestartPointsAreZlibsBlockStartsAndResumeExactly) {
  const std::string text = Words(2 * kMiB);
  for (const int level : {0, 1, 6}) {
    const std::string gzip = Gzip(text, level);
    const auto starts = ZlibBlockStarts(gzip, text.size());
    Inflater whole(PrefixedInput(gzip), Compression::kGzip, true);
    ASSERT_TRUE(ReadUpTo(whole, text.size() + 1) == text);
    for (uint64_t offset = 0; offset < text.size(); offset += 100'000) {
      const RestartPoint point = whole.PointBefore(offset);
      ASSERT_TRUE(starts.contains(point.bit)) << "level " << level << ", bit " << point.bit;
      EXPECT_EQ(starts.at(point.bit), point.offset);
      EXPECT_LT(offset - point.offset, 512 * kKiB);
      Inflater resumed(PrefixedInput(gzip.substr(point.bit / 8)), Compression::kGzip, point);
      EXPECT_TRUE(ReadUpTo(resumed, 70'000) == text.substr(point.offset, 70'000));
    }
  }
}

TEST(Inflater, ResumingCarriesOnIntoLaterMembers) {
  const std::string text = Words(600 * kKiB);
  const std::string gzip = Gzip(text, 1) + Gzip("", 1) + Gzip("the end", 1);
  Inflater whole(PrefixedInput(gzip), Compression::kGzip, true);
  ReadUpTo(whole, kMiB);
  const RestartPoint point = whole.PointBefore(text.size() - 1);
  ASSERT_GT(point.offset, 0U);
  Inflater resumed(PrefixedInput(gzip.substr(point.bit / 8)), Compression::kGzip, point);
  EXPECT_TRUE(ReadUpTo(resumed, kMiB) == text.substr(point.offset) + "the end");
}

}  // namespace
}  // namespace recordmill
