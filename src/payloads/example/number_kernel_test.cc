#include "payloads/example/number_kernel.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "base/buffer.h"
#include "payloads/example/wire.h"

namespace recordmill {
namespace {

std::string Field(uint64_t number, std::string_view content) {
  std::string field(1, static_cast<char>(Tag(number, kSized)));
  AppendSized(field, content);
  return field;
}

/// A map entry with a random number, of any size.
std::string RandomEntry(const NumberKernel::Key& key, std::mt19937_64& random) {
  std::string value;
  if (key.kind == ValueKind::kFloat) {
    AppendFixed(value, static_cast<uint32_t>(random()));
  } else {
    const uint64_t bits = random();
    AppendVarint(value, bits >> random() % 64);
  }
  const std::string feature = Field(static_cast<uint64_t>(key.kind), Field(1, value));
  return Field(1, Field(1, key.name) + Field(2, feature));
}

/// Keys of up to `longest` bytes. Those of one size differ only in two digits, anywhere in them.
class Keys {
 public:
  Keys(size_t longest, std::mt19937_64& random) {
    const size_t place = random();
    for (int i = 0; i < 30; ++i) {
      std::string name(random() % (longest + 1), 'k');
      if (name.size() >= 2) name.replace(place % (name.size() - 1), 2, std::to_string(10 + i));
      names_.insert(name);
    }
    for (const std::string& name : names_) {
      const ValueKind kind = random() % 2 == 0 ? ValueKind::kFloat : ValueKind::kInt64;
      all.push_back({name, kind, static_cast<uint32_t>(all.size())});
    }
  }

  std::vector<NumberKernel::Key> all;

 private:
  std::set<std::string> names_;
};

/// Runs the kernel on one entry, and returns whether it took that. What it stores must be what
/// MatchNumberEntry() gives.
bool TakesAsTheTwinWould(const NumberKernel& kernel, const Keys& keys, std::string_view entry) {
  constexpr size_t kRow = 5;
  constexpr size_t kStride = 8;
  Buffer bytes = Buffer::Zeros(entry.size() + kPadding);
  std::ranges::copy(entry, bytes.data());
  const uint8_t* const end = bytes.data() + entry.size();
  std::vector<uint64_t> tile(keys.all.size() * kStride);
  const uint8_t* const stop = kernel.Decode(bytes.data(), end, {tile.data(), kStride, kRow});

  std::vector<uint64_t> expected(tile.size());
  if (stop != bytes.data()) {
    NumberEntry number{};
    EXPECT_EQ(MatchNumberEntry(bytes.data(), end, number), stop);
    const auto key = std::ranges::find(keys.all, AsText(number.key), &NumberKernel::Key::name);
    EXPECT_TRUE(key != keys.all.end() && key->kind == number.kind);
    if (key != keys.all.end())
      TileRow{expected.data(), kStride, kRow}.Set(key->column, number.bits);
  }
  EXPECT_EQ(tile, expected);
  return stop != bytes.data();
}

class NumberKernelTest : public ::testing::TestWithParam<size_t> {
 protected:
  void SetUp() override {
    if (!NumberKernel::RunsHere()) GTEST_SKIP() << "only the portable twin runs here";
  }
};

TEST_P(NumberKernelTest, TakesSoundEntriesAndAgreesWithItsTwin) {
  std::mt19937_64 random(GetParam());
  int taken = 0;
  for (int trial = 0; trial < 40; ++trial) {
    const Keys keys(GetParam(), random);
    const NumberKernel kernel(keys.all);
    for (int i = 0; i < 100; ++i) {
      const NumberKernel::Key& key = keys.all[random() % keys.all.size()];
      taken += TakesAsTheTwinWould(kernel, keys, RandomEntry(key, random)) ? 1 : 0;
    }
  }
  // It may leave some, but it would be no shortcut if it left many.
  EXPECT_GT(taken, GetParam() <= 44 ? 3950 : 3000);
}

TEST_P(NumberKernelTest, TakesNoChangedEntryThatItsTwinWouldReadOtherwise) {
  std::mt19937_64 random(GetParam());
  const Keys keys(GetParam(), random);
  const NumberKernel kernel(keys.all);
  for (NumberKernel::Key key : keys.all) {
    const std::string entry = RandomEntry(key, random);
    for (size_t bit = 0; bit < 8 * entry.size(); ++bit) {
      std::string changed = entry;
      changed[bit / 8] = static_cast<char>(changed[bit / 8] ^ 1 << bit % 8);
      TakesAsTheTwinWould(kernel, keys, changed);
    }
    EXPECT_FALSE(TakesAsTheTwinWould(kernel, keys, entry.substr(0, entry.size() - 1)));
    key.kind = key.kind == ValueKind::kFloat ? ValueKind::kInt64 : ValueKind::kFloat;
    EXPECT_FALSE(TakesAsTheTwinWould(kernel, keys, RandomEntry(key, random)));
  }
}

// One comparison serves keys of up to 12 bytes, and two serve up to 44.
INSTANTIATE_TEST_SUITE_P(LongestKey, NumberKernelTest, ::testing::Values(5, 12, 13, 44, 50));

}  // namespace
}  // namespace recordmill
