#include <gtest/gtest.h>

#include <map>
#include <random>

#include "base/fail.h"
#include "formats/ctf/findings.h"
#include "formats/ctf/framing.h"
#include "formats/ctf/numbers.h"
#include "formats/ctf/survey.h"

namespace recordmill::ctf {
namespace {

// A file, and what its index must say.
struct Text {
  std::string bytes;
  std::vector<std::pair<uint64_t, uint64_t>> sequences;  // Offset and samples.
  std::map<std::string, uint64_t> dimensions;
};

void AddRandomField(std::mt19937_64& random, uint64_t number, Text& text) {
  static const std::array<std::string, 5> names = {"a", "features", "one_features", "two_features",
                                                   std::string(40, 'e')};
  const size_t stream = number % names.size();
  uint64_t& dimension = text.dimensions[names[stream]];
  text.bytes += "|" + names[stream];
  const uint64_t count = 1 + random() % 30;
  for (uint64_t i = 0; i < count; ++i) {
    const uint64_t index = random() >> (stream == 0 ? 44 + random() % 20 : 20 + random() % 44);
    text.bytes += stream % 2 == 0 ? fmt::format(" {}:1", index) : fmt::format("\t {}e-3", i);
    dimension = std::max(dimension, stream % 2 == 0 ? index + 1 : count);
  }
  if (random() % 4 == 0) text.bytes += "|# 99999999:1 1e99 ";
}

Text RandomText(uint64_t seed) {
  std::mt19937_64 random(seed);
  Text text;
  for (int sequence = 0; sequence < 6; ++sequence) {
    // Each key starts with the one before, and they outgrow two words.
    const std::string key(3 * sequence + 1 + seed % 3, '1');
    text.sequences.emplace_back(text.bytes.size(), 1 + random() % 4);
    for (uint64_t line = 0; line < text.sequences.back().second; ++line) {
      if (line == 0 || random() % 2 == 0) text.bytes += key + std::string(random() % 3, ' ');
      // No stream comes twice on a line.
      const uint64_t first = random() % 5, stride = 1 + random() % 4;
      for (uint64_t field = random() % 3; field < 3; ++field) {
        AddRandomField(random, first + field * stride, text);
      }
      text.bytes += std::array{"\n", "\r\n", "\n\n|# c\n"}[random() % 3];
    }
  }
  return text;
}

// The bytes arrive `step` at a time, and what lies past them is made to mislead.
Text Index(const std::string& file, bool vector, size_t step) {
  const auto framing = MakeSequenceFraming({}, vector);
  const auto survey = MakeSequenceSurvey({}, true, vector);
  Text found{file};
  for (size_t offset = 0, end = 1; offset < file.size();) {
    std::string padded = file.substr(offset, end - offset);
    while (padded.size() < end - offset + kPadding) padded += "111 |#:\n";
    const Bytes bytes = AsBytes(padded).first(end - offset);
    const Extent extent = framing->Measure(bytes, offset, end == file.size());
    if (extent.status == Extent::kFrame) {
      found.sequences.emplace_back(offset, survey->Add(bytes.first(extent.size), 0, 0).samples);
      offset += extent.size;
    } else {
      end = std::min(end + step, file.size());
    }
  }
  for (const StreamFigures& stream : Findings::Decode(survey->Findings()).streams) {
    found.dimensions[stream.name] = stream.dimension();
    EXPECT_FALSE(stream.past_float);
  }
  return found;
}

TEST(CtfIndexer, BothKernelsFindWhatWasWrittenHoweverItArrives) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const Text text = RandomText(seed);
    for (const bool vector : {false, UseAvx2()}) {
      for (const size_t step : {1, 37, 100'000}) {
        const Text found = Index(text.bytes, vector, step);
        ASSERT_EQ(found.sequences, text.sequences) << "seed " << seed << ", step " << step;
        ASSERT_EQ(found.dimensions, text.dimensions) << "seed " << seed << ", step " << step;
      }
    }
  }
}

template <typename T>
void ExpectParsesAs(const std::string& word, T expected) {
  const std::string line = word + "\n";
  const char* at = line.data();
  T value = 0;
  const Parsed parsed = ParseNumber(at, value);
  ASSERT_EQ(parsed, std::isinf(expected) ? Parsed::kOutOfRange : Parsed::kFine) << word;
  ASSERT_EQ(*at, '\n') << word;
  ASSERT_TRUE(value == expected && std::signbit(value) == std::signbit(expected)) << word;
}

TEST(CtfNumbers, AreRoundedAsStrtodRoundsThem) {
  std::mt19937_64 random(7);
  std::vector<std::string> words = {
      "-0", "0e999999999999999999999", "1e-400", "1e400", "1e-45", "0.0001e42", "16777217", "+45."};
  for (int i = 0; i < 50'000; ++i) {
    // Just beside the middle between two floats, rounding twice goes wrong.
    const auto low =
        std::bit_cast<float>(static_cast<uint32_t>(0x38000000 + random() % 0x10000000));
    const double middle = (double{low} + std::nextafter(low, INFINITY)) / 2;
    words.push_back(fmt::format("{:.{}g}", middle, 6 + i % 14));
    words.push_back(fmt::format("-{}e{}", random() >> random() % 64, i % 100 - 60));
  }
  for (const std::string& word : words) {
    ExpectParsesAs(word, std::strtof(word.c_str(), nullptr));
    ExpectParsesAs(word, std::strtod(word.c_str(), nullptr));
    if (HasFailure()) return;
  }
}

}  // namespace
}  // namespace recordmill::ctf
