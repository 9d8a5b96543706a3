#pragma once

// Comparisons of 32 bytes of text at once, which give a mask with one bit per byte. The indexer's
// kernels are templates over PortableLanes and VectorLanes.

#include <array>
#include <cstdint>

#include "base/bytes.h"

#if defined(__x86_64__)
#include <immintrin.h>
/// Marks the entry to a kernel over VectorLanes. Call it only if UseAvx2().
#define RECORDMILL_CTF_VECTOR [[gnu::target("avx2,bmi,bmi2,popcnt"), gnu::flatten]]
#else
#define RECORDMILL_CTF_VECTOR
#endif

namespace recordmill::ctf {

inline constexpr size_t kLanes = 32;

class PortableLanes {
 public:
  explicit PortableLanes(const char* text) { std::memcpy(words_.data(), text, kLanes); }

  uint32_t Equal(char c) const { return Below(1, static_cast<uint8_t>(c)); }
  /// `c` must be ASCII.
  uint32_t AtMost(char c) const { return Below(c + 1, 0); }
  /// Matches the lower-case letter `c` in either case.
  uint32_t EqualLetter(char c) const { return Equal(c) | Equal(static_cast<char>(c - 0x20)); }

 private:
  // The bytes that are below `bound`, which is at most 128, once xored with `flip`.
  uint32_t Below(uint64_t bound, uint64_t flip) const {
    constexpr uint64_t kEach = 0x0101010101010101;
    uint32_t mask = 0;
    for (size_t i = 0; i < words_.size(); ++i) {
      const uint64_t word = words_[i] ^ (flip * kEach);
      const uint64_t high = ~(((word & (0x7F * kEach)) + (0x80 - bound) * kEach) | word);
      // The product gathers each byte's bit in the top byte.
      mask |= static_cast<uint32_t>(((high >> 7) & kEach) * 0x0102040810204080 >> 56) << (8 * i);
    }
    return mask;
  }

  std::array<uint64_t, kLanes / 8> words_;
};

#if defined(__x86_64__)
class VectorLanes {
 public:
  [[gnu::target("avx2")]] explicit VectorLanes(const char* text)
      : bytes_(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(text))) {}

  [[gnu::target("avx2")]] uint32_t Equal(char c) const {
    return _mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes_, _mm256_set1_epi8(c)));
  }
  [[gnu::target("avx2")]] uint32_t AtMost(char c) const {
    const __m256i least = _mm256_min_epu8(bytes_, _mm256_set1_epi8(c));
    return _mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes_, least));
  }
  [[gnu::target("avx2")]] uint32_t EqualLetter(char c) const {
    const __m256i lower = bytes_ | _mm256_set1_epi8(0x20);
    return _mm256_movemask_epi8(_mm256_cmpeq_epi8(lower, _mm256_set1_epi8(c)));
  }

 private:
  __m256i bytes_;
};
#else
using VectorLanes = PortableLanes;
#endif

/// The same comparisons for 64 bytes.
template <typename Lanes>
class Block {
 public:
  explicit Block(const char* text) : low_(text), high_(text + kLanes) {}

  uint64_t Equal(char c) const { return low_.Equal(c) | uint64_t{high_.Equal(c)} << kLanes; }
  uint64_t AtMost(char c) const { return low_.AtMost(c) | uint64_t{high_.AtMost(c)} << kLanes; }
  uint64_t EqualLetter(char c) const {
    return low_.EqualLetter(c) | uint64_t{high_.EqualLetter(c)} << kLanes;
  }

 private:
  Lanes low_;
  Lanes high_;
};

/// Marks each of 64 bytes that would start a small exponent if it were an "e". Nearly all exponents
/// are negative, or like "e+03".
template <typename Lanes>
uint64_t HarmlessExponents(const char* at) {
  const Block<Lanes> next(at + 1);
  return next.Equal('-') | (next.Equal('+') & next.Equal('0') >> 1 & next.AtMost(' ') >> 3);
}

/// Adds masks as digits of one long number. A bit added to a run of ones clears the run from there
/// on and sets the bit after it, which marks a stretch of text at one step.
inline uint64_t AddCarrying(uint64_t a, uint64_t b, uint64_t& carry) {
  const uint64_t part = a + b;
  const uint64_t sum = part + carry;
  carry = (part < a) | (sum < part);
  return sum;
}

/// Returns a mask of the lowest `count` bits, or of all bits if `count` is 64 or more.
inline uint64_t LowBits(size_t count) { return count < 64 ? (uint64_t{1} << count) - 1 : ~0ULL; }

/// A key or a stream name, with the byte that ends it. It tests in one step whether other text
/// starts with the same bytes.
class WordPattern {
 public:
  static constexpr size_t kMostBytes = 16;

  /// An empty pattern matches no text. Nor does a pattern longer than kMostBytes.
  WordPattern() = default;
  WordPattern(const char* text, size_t size) {
    if (size > kMostBytes) return;
    masks_ = {LowBits(8 * size), size > 8 ? LowBits(8 * (size - 8)) : 0};
    words_ = {Load<uint64_t>(text) & masks_[0], Load<uint64_t>(text + 8) & masks_[1]};
  }

  bool Starts(const char* text) const {
    return (Load<uint64_t>(text) & masks_[0]) == words_[0] &&
           (Load<uint64_t>(text + 8) & masks_[1]) == words_[1];
  }

 private:
  std::array<uint64_t, 2> masks_{};
  std::array<uint64_t, 2> words_{1, 1};
};

}  // namespace recordmill::ctf
