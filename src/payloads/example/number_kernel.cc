#include "payloads/example/number_kernel.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "base/checksum.h"
#include "base/cpu.h"
#include "payloads/example/wire.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace recordmill {

#if defined(__x86_64__)
namespace {

/// An entry is `0a ENTRY_SIZE 0a KEY_SIZE`, the key, and a NumberForm of up to 16 bytes.
constexpr size_t kBeforeKey = 4;
constexpr size_t kMostBesidesKey = kBeforeKey + kNumberHeaderSize + kLongestVarint;
constexpr size_t kHalf = 32;
constexpr size_t kLongestKey = 2 * kHalf - kMostBesidesKey;
static_assert(2 * kHalf <= kPadding);

constexpr size_t kMostPatterns = 8192;
/// With this many places per pattern, a few tries find a multiplier without collisions for some
/// hundreds of patterns. Only the places in use come into the cache.
constexpr size_t kPlacesPerPattern = 64;
constexpr size_t kMostPlaces = size_t{1} << 17;

[[gnu::target("avx2"), gnu::always_inline]] inline __m256i LoadHalf(const uint8_t* bytes) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(bytes));
}

}  // namespace

template <size_t Halves>
const uint8_t* NumberKernel::DecodeAvx2(const NumberKernel& self, const uint8_t* at,
                                        const uint8_t* end, const TileRow& out) {
  // The stores to the tile could alias these, so copies keep them in registers.
  const Pattern* const patterns = self.patterns_.data();
  const uint16_t* const pattern_of_hash = self.pattern_of_hash_.data();
  const uint64_t multiplier = self.multiplier_;
  const int shift = self.shift_;
  const TileRow row = out;
  // At `end` this reads the padding, and stops because that "entry" ends beyond `end`.
  for (const uint8_t* next = nullptr; (next = at + 2 + at[1]) <= end; at = next) {
    const Pattern& pattern = patterns[pattern_of_hash[self.Hash(at, multiplier, shift)]];
    for (size_t i = 0; i < Halves; ++i) {
      const Pattern::Half& half = pattern.halves[i];
      const __m256i different = LoadHalf(at + i * kHalf) ^ LoadHalf(half.bytes.data());
      if (_mm256_testz_si256(different, LoadHalf(half.mask.data())) == 0) return at;
    }
    const uint8_t* const value = at + pattern.value_start;
    const uint64_t low = _pext_u64(Load<uint64_t>(value), pattern.low_bits);
    const uint64_t high = _pext_u64(Load<uint64_t>(value + 8), pattern.high_bits);
    row.Set(pattern.column, low | high << 56);
  }
  return at;
}

bool NumberKernel::RunsHere() {
  // AMD's processors before Zen 3 take dozens of cycles for PEXT.
  return UseAvx2() && !__builtin_cpu_is("amdfam15h") && !__builtin_cpu_is("amdfam17h");
}

NumberKernel::NumberKernel(std::span<const Key> keys) {
  if (!RunsHere()) return;
  std::vector<Key> known;
  size_t longest = 0;
  for (const Key& key : keys) {
    if (key.name.size() > kLongestKey || patterns_.size() >= kMostPatterns) continue;
    known.push_back(key);
    longest = std::max(longest, key.name.size());
    if (key.kind == ValueKind::kFloat) {
      patterns_.push_back(MakePattern(key, sizeof(float)));
      continue;
    }
    for (size_t size = 1; size <= kLongestVarint; ++size)
      patterns_.push_back(MakePattern(key, size));
  }
  // Each entry that the kernel leaves has cost a call for nothing.
  if (known.empty() || 2 * known.size() < keys.size()) return;

  ChooseWindows(known);
  pattern_of_hash_.resize(
      std::min(std::bit_ceil(kPlacesPerPattern * patterns_.size()), kMostPlaces));
  shift_ = 64 - std::countr_zero(pattern_of_hash_.size());
  for (int tries = 0; tries < 16; ++tries) {
    multiplier_ = HashCombine(multiplier_, 0) | 1;
    if (PlacePatterns()) break;
  }
  decode_ = longest + kMostBesidesKey <= kHalf ? &DecodeAvx2<1> : &DecodeAvx2<2>;
}

NumberKernel::Pattern NumberKernel::MakePattern(const Key& key, size_t value_size) {
  const NumberForm& form = kNumberForms[2 * value_size + (key.kind == ValueKind::kInt64 ? 1 : 0)];
  const size_t key_end = kBeforeKey + key.name.size();
  const size_t value_start = key_end + kNumberHeaderSize;
  std::array<uint8_t, 2 * kHalf> bytes{kFirstField,
                                       static_cast<uint8_t>(value_start + value_size - 2),
                                       kFirstField, static_cast<uint8_t>(key.name.size())};
  std::ranges::copy(key.name, &bytes[kBeforeKey]);
  Store(&bytes[key_end], form.expected);
  std::array<uint8_t, 2 * kHalf> mask{};
  std::fill_n(mask.begin(), key_end, 0xFF);
  Store(&mask[key_end], form.mask);

  Pattern pattern{.low_bits = form.integer_low | form.floating,
                  .high_bits = form.integer_high,
                  .value_start = static_cast<uint32_t>(value_start),
                  .column = key.column};
  for (size_t i = 0; i < pattern.halves.size(); ++i) {
    std::copy_n(&bytes[i * kHalf], kHalf, pattern.halves[i].bytes.begin());
    std::copy_n(&mask[i * kHalf], kHalf, pattern.halves[i].mask.begin());
  }
  return pattern;
}

void NumberKernel::ChooseWindows(std::span<const Key> keys) {
  constexpr size_t kWindow = 8;
  constexpr size_t kInFirstWord = 8 - kBeforeKey;  // These bytes of a key are always hashed.
  std::map<size_t, std::vector<std::string_view>> by_size;
  for (const Key& key : keys) by_size[key.name.size()].push_back(key.name);
  for (const auto& [size, names] : by_size) {
    // For a key of up to 12 bytes this covers all the rest of it, and ends before the value.
    window_start_[size] = std::min(kWindow, kBeforeKey + size + kNumberHeaderSize - kWindow);
    size_t most = 0;
    for (size_t start = kInFirstWord; start + kWindow <= size && most < names.size(); ++start) {
      std::set<std::pair<std::string_view, std::string_view>> distinct;
      for (const std::string_view name : names) {
        distinct.emplace(name.substr(0, kInFirstWord), name.substr(start, kWindow));
      }
      if (distinct.size() <= most) continue;
      most = distinct.size();
      window_start_[size] = kBeforeKey + start;
    }
  }
}

bool NumberKernel::PlacePatterns() {
  std::ranges::fill(pattern_of_hash_, 0);
  bool all_differ = true;
  // Backwards, so that the earlier of two patterns keeps the place.
  for (size_t number = patterns_.size(); number-- > 0;) {
    const auto& [front, back] = patterns_[number].halves;
    const std::array entry{front.bytes, back.bytes};
    uint16_t& place =
        pattern_of_hash_[Hash(reinterpret_cast<const uint8_t*>(&entry), multiplier_, shift_)];
    all_differ &= place == 0;
    place = static_cast<uint16_t>(number);
  }
  return all_differ;
}
#else
bool NumberKernel::RunsHere() { return false; }
NumberKernel::NumberKernel(std::span<const Key> /*keys*/) {}
#endif

}  // namespace recordmill
