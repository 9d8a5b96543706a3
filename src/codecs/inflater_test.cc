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

enum Fault { kLosesHistory, kLosesBits, kMakesNoProgress, kNeverStops, kMiscountsBits };

/// Stands for a version of ISA-L whose private fields have changed their meaning.
template <Fault kFault>
class FaultyDecoder final : public DeflateDecoder {
 public:
  static std::unique_ptr<DeflateDecoder> Make() { return std::make_unique<FaultyDecoder>(); }

  void Start(Bytes history, uint32_t bits, int bit_count) override {
    isal_->Start(kFault == kLosesHistory ? Bytes() : history, bits,
                 kFault == kLosesBits ? 0 : bit_count);
  }
  Step Decode(Bytes input, std::span<uint8_t> out, bool stop_at_block_end) override {
    if (kFault == kMakesNoProgress) return {};
    Step step = isal_->Decode(input, out, stop_at_block_end && kFault != kNeverStops);
    if (kFault == kMiscountsBits) step.unused_bits = 0;
    return step;
  }

 private:
  std::unique_ptr<DeflateDecoder> isal_ = MakeIsalDecoder();
};

TEST(DeflateDecoder, TheSelfTestAcceptsIsalAndFallsBackOnZlibForEachFault) {
  EXPECT_EQ(CandidateOrZlib(MakeIsalDecoder), &MakeIsalDecoder);
  for (const DeflateDecoderMaker faulty :
       {FaultyDecoder<kLosesHistory>::Make, FaultyDecoder<kLosesBits>::Make,
        FaultyDecoder<kMakesNoProgress>::Make, FaultyDecoder<kNeverStops>::Make,
        FaultyDecoder<kMiscountsBits>::Make}) {
    EXPECT_EQ(CandidateOrZlib(faulty), &MakeZlibDecoder);
  }
}

/// The parameter is the decoder that is put to the self-test.
class Inflating : public ::testing::TestWithParam<DeflateDecoderMaker> {
 protected:
  static Inflater FromStart(const std::string& gzip) {
    return {PrefixedInput(gzip), Compression::kGzip, nullptr, true, CandidateOrZlib(GetParam())()};
  }
  /// Always with the default decoder, since an index may have been built with the other one.
  static Inflater From(const RestartPoint& point, const std::string& gzip) {
    return {PrefixedInput(gzip.substr(point.file_offset())), Compression::kGzip, &point, false};
  }
};

TEST_P(Inflating, RestartPointsAreZlibsBlockStartsAndResumeExactly) {
  const std::string text = Words(2 * kMiB);
  for (const int level : {0, 1, 6}) {
    const std::string gzip = Gzip(text, level);
    const auto starts = ZlibBlockStarts(gzip, text.size());
    Inflater whole = FromStart(gzip);
    ASSERT_TRUE(ReadUpTo(whole, text.size() + 1) == text);
    for (uint64_t offset = 0; offset < text.size(); offset += 100'000) {
      std::string stored;
      whole.PointBefore(offset).AppendTo(stored, gzip.size());
      const uint64_t bit = ByteReader(AsBytes(stored)).Varint();
      ByteReader in(AsBytes(stored));
      uint64_t file_end = 0;
      const RestartPoint point = RestartPoint::Parse(in, true, file_end);
      ASSERT_TRUE(starts.contains(bit)) << "level " << level << ", bit " << bit;
      EXPECT_EQ(starts.at(bit), point.offset());
      EXPECT_LT(offset - point.offset(), 512 * kKiB);
      Inflater resumed = From(point, gzip);
      EXPECT_TRUE(ReadUpTo(resumed, 70'000) == text.substr(point.offset(), 70'000));
    }
  }
}

TEST_P(Inflating, ResumingCarriesOnIntoLaterMembers) {
  const std::string text = Words(600 * kKiB);
  const std::string gzip = Gzip(text, 1) + Gzip("", 1) + Gzip("the end", 1);
  Inflater whole = FromStart(gzip);
  EXPECT_TRUE(ReadUpTo(whole, kMiB) == text + "the end");
  const RestartPoint point = whole.PointBefore(text.size() - 1);
  ASSERT_GT(point.offset(), 0U);
  Inflater resumed = From(point, gzip);
  EXPECT_TRUE(ReadUpTo(resumed, kMiB) == text.substr(point.offset()) + "the end");
}

TEST_P(Inflating, ABrokenMemberIsReportedAndTheNextIsRead) {
  std::string broken = Gzip("lost", 6);
  broken[10] = 0x07;  // A block of the invalid type 3.
  Inflater inflater = FromStart(broken + Gzip("found", 6));
  EXPECT_THROW(ReadUpTo(inflater, 100), BadData);
  EXPECT_EQ(ReadUpTo(inflater, 100), "found");
}

INSTANTIATE_TEST_SUITE_P(WithIsal, Inflating, ::testing::Values(MakeIsalDecoder));
INSTANTIATE_TEST_SUITE_P(WithZlibAfterAFailedSelfTest, Inflating,
                         ::testing::Values(FaultyDecoder<kNeverStops>::Make));

}  // namespace
}  // namespace recordmill
