#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cstdint>
#include <span>

#include "base/checksum.h"

namespace recordmill {

/// A pseudo-random permutation of [0, size), chosen by a key, that takes no memory per element.
/// Saved states depend on every bit of its results, so it must never change.
///
/// A Feistel network permutes all numbers of b bits, where 2^b >= size. A result that is out of
/// range goes through the network again, until one is in range ("cycle walking"). If size is 50 and
/// the network maps 7 to 61 and 61 to 23, the permutation maps 7 to 23.
class Permutation {
 public:
  Permutation(uint64_t size, uint64_t key) : size_(size) {
    // Fewer rounds or bits leave small sets visibly biased.
    const int bits = std::max(6, static_cast<int>(std::bit_width(std::max<uint64_t>(size, 1) - 1)));
    low_bits_ = bits / 2;
    high_bits_ = bits - low_bits_;
    for (uint32_t& round_key : keys_) {
      key = HashCombine(key, size);
      round_key = static_cast<uint32_t>(key);
    }
  }

  uint64_t operator()(uint64_t value) const {
    assert(value < size_);  // Otherwise the walk might never come into range.
    do {
      value = Step(value);
    } while (value >= size_);
    return value;
  }

  /// Replaces each value as operator() would. For many values it is several times quicker.
  void Apply(std::span<uint64_t> values) const;

  uint64_t size() const { return size_; }

 private:
  /// One pass through the network.
  uint64_t Step(uint64_t value) const {
    auto high = static_cast<uint32_t>(value >> low_bits_);
    auto low = static_cast<uint32_t>(value & ((uint64_t{1} << low_bits_) - 1));
    // Each round changes one half by a hash of the other, so it can be undone.
    for (size_t round = 0; round < keys_.size(); round += 2) {
      high ^= Mix(low + keys_[round]) >> (32 - high_bits_);
      low ^= Mix(high + keys_[round + 1]) >> (32 - low_bits_);
    }
    return uint64_t{high} << low_bits_ | low;
  }

  /// Step() for each of the values, whose number is a multiple of 16.
  void StepAllAvx2(std::span<uint64_t> values) const;

  static constexpr uint32_t kFirstFactor = 0x9E3779B1U;
  static constexpr uint32_t kSecondFactor = 0x85EBCA6BU;
  static uint32_t Mix(uint32_t x) {
    x *= kFirstFactor;
    return (x ^ (x >> 15)) * kSecondFactor;
  }

  uint64_t size_;
  int low_bits_;
  int high_bits_;
  std::array<uint32_t, 8> keys_;
};

}  // namespace recordmill
