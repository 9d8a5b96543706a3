#include "base/varints.h"

#include <gtest/gtest.h>

#include <random>

#include "base/buffer.h"
#include "base/wire.h"

namespace recordmill {
namespace {

using Decode = size_t (*)(Bytes, int64_t*);

std::vector<int64_t> Decoded(Decode decode, const std::string& run) {
  std::vector<int64_t> values(run.size() + kVarintOverrun);
  values.resize(decode(Buffer::CopyOf(AsBytes(run)).bytes(), values.data()));
  return values;
}

TEST(Varints, VectorAndPortableKernelsGiveWhatWasWritten) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 3000; ++trial) {
    const int usual_bits = 1 + trial % 23;
    std::vector<int64_t> values(random() % 200);
    std::string run;
    for (int64_t& value : values) {
      const uint64_t bits = 1 + random() % (random() % 50 == 0 ? 64 : usual_bits);
      AppendVarint(run, value = static_cast<int64_t>(random() >> (64 - bits)));
    }
    ASSERT_EQ(Decoded(DecodeVarints, run), values) << trial;
    ASSERT_EQ(Decoded(DecodeVarintsPortable, run), values) << trial;
    const Buffer padded = Buffer::CopyOf(AsBytes(run));
    ASSERT_EQ(CountVarints(padded.bytes()), values.size());
    ASSERT_EQ(CountVarintsPortable(padded.bytes()), values.size());
  }
}

TEST(Varints, BothKernelsRefuseACutOrOverlongVarintAnywhere) {
  for (size_t before = 0; before < 80; ++before) {
    for (const Decode decode : {DecodeVarints, DecodeVarintsPortable}) {
      const std::string start(before, '\x01');
      EXPECT_THROW(Decoded(decode, start + "\x80"), BadData);
      EXPECT_THROW(Decoded(decode, start + std::string(10, '\x80') + std::string(50, '\x01')),
                   BadData);
    }
  }
}

TEST(Varints, BothCountersTakeTenBytesAndRefuseElevenAnywhere) {
  for (size_t before = 0; before < 80; ++before) {
    const auto run = [&](size_t size) {
      return Buffer::CopyOf(
          AsBytes(std::string(before, '\x01') + std::string(size - 1, '\x80') + "\x01\x01"));
    };
    for (const auto count : {CountVarints, CountVarintsPortable}) {
      EXPECT_EQ(count(run(10).bytes()), before + 2);
      EXPECT_THROW(count(run(11).bytes()), BadData);
    }
  }
}

}  // namespace
}  // namespace recordmill
