#include "base/permutation.h"

#include <cstring>

#include "base/cpu.h"

namespace recordmill {
namespace {

/// The kernel takes this many values per step. Its multiplications are slow, so it works on two
/// registers at once.
constexpr size_t kGroup = 16;
/// How many values take their cycle walks together.
constexpr size_t kBlock = 32 * kGroup;

}  // namespace

#if defined(__x86_64__)
[[gnu::target("avx2")]] void Permutation::StepAllAvx2(std::span<uint64_t> values) const {
  using Halves = uint32_t __attribute__((vector_size(32)));
  using Values = uint64_t __attribute__((vector_size(32)));
  const uint64_t low_mask = (uint64_t{1} << low_bits_) - 1;
  for (size_t first = 0; first < values.size(); first += kGroup) {
    Values group[4];
    std::memcpy(group, &values[first], sizeof(group));
    // A register holds the halves of four values in its even lanes, and of four more in the odd.
    Halves high[2];
    Halves low[2];
#pragma GCC unroll 2
    for (size_t i = 0; i < 2; ++i) {
      const Values even = group[2 * i];
      const Values odd = group[2 * i + 1];
      high[i] = reinterpret_cast<Halves>(even >> low_bits_ | odd >> low_bits_ << 32);
      low[i] = reinterpret_cast<Halves>((even & low_mask) | (odd & low_mask) << 32);
    }
    for (size_t round = 0; round < keys_.size(); round += 2) {
#pragma GCC unroll 2
      for (size_t i = 0; i < 2; ++i) {
        Halves mixed = (low[i] + keys_[round]) * kFirstFactor;
        high[i] ^= (mixed ^ mixed >> 15) * kSecondFactor >> (32 - high_bits_);
        mixed = (high[i] + keys_[round + 1]) * kFirstFactor;
        low[i] ^= (mixed ^ mixed >> 15) * kSecondFactor >> (32 - low_bits_);
      }
    }
#pragma GCC unroll 2
    for (size_t i = 0; i < 2; ++i) {
      const auto highs = reinterpret_cast<Values>(high[i]);
      const auto lows = reinterpret_cast<Values>(low[i]);
      group[2 * i] = (highs & UINT32_MAX) << low_bits_ | (lows & UINT32_MAX);
      group[2 * i + 1] = highs >> 32 << low_bits_ | lows >> 32;
    }
    std::memcpy(&values[first], group, sizeof(group));
  }
}
#endif

void Permutation::Apply(std::span<uint64_t> values) const {
  const auto step_all = [&](std::span<uint64_t> groups) {
#if defined(__x86_64__)
    if (UseAvx2()) return StepAllAvx2(groups);
#endif
    for (uint64_t& value : groups) value = Step(value);
  };
  // The values that are still out of range, and where each belongs in the block. The kernel also
  // steps the rest of the last group, which must therefore be numbers of the network's size.
  std::array<uint64_t, kBlock> walking;
  std::array<uint16_t, kBlock> places;
  for (size_t first = 0; first < values.size(); first += kBlock) {
    const std::span<uint64_t> block =
        values.subspan(first, std::min(kBlock, values.size() - first));
    size_t count = block.size();
    for (size_t i = 0; i < count; ++i) {
      assert(block[i] < size_);
      walking[i] = block[i];
      places[i] = static_cast<uint16_t>(i);
    }
    while (count > 2) {
      const size_t padded = CeilDiv(count, kGroup) * kGroup;
      std::fill(walking.begin() + count, walking.begin() + padded, 0);
      step_all({walking.data(), padded});
      size_t still = 0;
      for (size_t i = 0; i < count; ++i) {
        // Each is always written and only sometimes kept, since a branch would be unpredictable.
        const uint64_t value = walking[i];
        block[places[i]] = value;
        walking[still] = value;
        places[still] = places[i];
        still += value >= size_ ? 1 : 0;
      }
      count = still;
    }
    // A whole group is not worth stepping for the last few.
    for (size_t i = 0; i < count; ++i) {
      uint64_t value = walking[i];
      do {
        value = Step(value);
      } while (value >= size_);
      block[places[i]] = value;
    }
  }
}

}  // namespace recordmill
