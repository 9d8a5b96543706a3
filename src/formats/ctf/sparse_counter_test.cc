#include "formats/ctf/sparse_counter.h"

#include <gtest/gtest.h>

#include <random>

#include "base/fail.h"
#include "formats/ctf/survey.h"

namespace recordmill::ctf {
namespace {

TEST(CtfSparseCounter, TakesAnIndexExactlyIfItIsNoLargerThanTheLargest) {
  if (!UseAvx2()) GTEST_SKIP();
  for (const uint64_t largest : {0, 7, 9, 10, 99, 100, 472, 909, 1000}) {
    // The other stream is the smaller for some of these, and the larger for the rest.
    StreamFigures tested{.name = "words", .past_indices = largest + 1};
    StreamFigures other{.name = "w", .past_indices = 100};
    SparseCounter counter('|');
    ASSERT_TRUE(counter.SetStreams({&tested, &other}));
    for (uint64_t index = 0; index < 1200; ++index) {
      // The blanks move the index across the edge of a block.
      const std::string line =
          fmt::format("|w 99:1{}|words 0:9 {}:9\n", std::string(index % 71, ' '), index);
      ASSERT_EQ(counter.Count(line).has_value(), index <= largest) << largest << ": " << line;
    }
    EXPECT_EQ(tested.sequences, largest + 1);
    EXPECT_EQ(tested.colons, 2 * (largest + 1));
    EXPECT_EQ(other.items, largest + 1);
  }
}

// Sparse fields of up to five streams, and now and then something that the counter must not take.
class RandomSequences {
 public:
  explicit RandomSequences(uint64_t seed) : random_(seed) {
    for (uint64_t& dimension : dimensions_) {
      dimension = 1 + (random_() >> (1 + Below(63)));
    }
  }

  std::string Next() {
    std::string text;
    for (uint64_t lines = 1 + Below(most_lines_); lines > 0; --lines) {
      text += "12 ";
      for (size_t stream = 0; stream < stream_count_; ++stream) {
        if (Below(4) != 0) text += Field(stream);
      }
      text += std::array{"\n", "\r\n", " \n", "|# 999:1 x\n", "\n\n"}[Below(5)];
    }
    if (Below(6) == 0) {
      static const std::array oddities = {"|",  "|a",   "|a 0:1", "|new 1 2", "|#",   ":",
                                          "9",  "000",  " 7 8 ",  "e+03",     "E99 ", "e-5",
                                          "\n", "\xFF", "\x7F",   "|a:b 1:1", "| ",   "\t"};
      text.insert(3 + Below(text.size() - 3), oddities[Below(oddities.size())]);
    }
    return text;
  }

 private:
  uint64_t Below(uint64_t bound) { return random_() % bound; }

  std::string Field(size_t stream) {
    static const std::array names = {"a", "ab", "features", "a_name_of_just_24_bytes_", "e"};
    std::string field = fmt::format("|{}", names[stream]);
    const uint64_t dimension = dimensions_[stream];
    for (uint64_t entries = Below(200) == 0 ? 0 : 1 + Below(9); entries > 0; --entries) {
      const uint64_t index = Below(8) == 0 ? dimension - 1 : Below(dimension) >> Below(12);
      field += fmt::format(" {}:{}", index, std::array{"1", "0.987", "-2e-3"}[Below(3)]);
    }
    dimensions_[stream] += Below(40) == 0;
    return field + std::array{"", " ", "\t"}[Below(3)];
  }

  std::mt19937_64 random_;
  size_t stream_count_ = 1 + Below(5);
  uint64_t most_lines_ = 1 + Below(3);
  std::array<uint64_t, 5> dimensions_{};
};

TEST(CtfSparseCounter, AgreesWithThePortableWalkerAfterEverySequence) {
  if (!UseAvx2()) GTEST_SKIP();
  for (uint64_t seed = 0; seed < 500; ++seed) {
    RandomSequences sequences(seed);
    const Syntax syntax{.strict = seed % 4 == 0, .keys = KeyStyle::kNumeric};
    const auto portable = MakeSequenceSurvey(syntax, true, false);
    const auto vector = MakeSequenceSurvey(syntax, true, true);
    for (int i = 0; i < 40; ++i) {
      const std::string text = sequences.Next();
      const std::string padded = text + std::string(kPadding, ':');
      const Bytes payload = AsBytes(padded).first(text.size());
      const Tally expected = portable->Add(payload, 0, 0);
      const Tally found = vector->Add(payload, 0, 0);
      ASSERT_EQ(found.samples, expected.samples) << "seed " << seed << ": " << text;
      ASSERT_EQ(found.note, expected.note) << "seed " << seed << ": " << text;
      ASSERT_EQ(vector->Findings(), portable->Findings()) << "seed " << seed << ": " << text;
    }
  }
}

}  // namespace
}  // namespace recordmill::ctf
