#include "base/crc_join.h"

#include <array>

#include "base/cpu.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

// A CRC is a polynomial modulo a fixed one, and each byte that follows multiplies it by x^8. Its
// highest bit stands for x^0.

namespace recordmill {
namespace {

constexpr uint32_t kOne = 0x80000000;

constexpr uint32_t Multiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; a != 0; a <<= 1) {
    product ^= (a >> 31) * b;
    b = b >> 1 ^ (b & 1) * 0x82F63B78;
  }
  return product;
}

// The factor for n * 256^place bytes.
constexpr auto kFactors = [] {
  std::array<std::array<uint32_t, 256>, 8> factors{};
  uint32_t step = kOne >> 8;
  for (auto& place : factors) {
    place[0] = kOne;
    for (size_t n = 1; n < place.size(); ++n) place[n] = Multiply(place[n - 1], step);
    step = Multiply(place.back(), step);
  }
  return factors;
}();

#if defined(__x86_64__)
[[gnu::target("sse4.2,pclmul")]] uint32_t JoinCrc32cClmul(uint32_t first, uint32_t second,
                                                          uint64_t size) {
  for (size_t place = 0; size != 0; ++place, size >>= 8) {
    const __m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128(first),
                                                 _mm_cvtsi64_si128(kFactors[place][size % 256]), 0);
    const uint64_t bits = static_cast<uint64_t>(_mm_cvtsi128_si64(product)) << 1;
    first = _mm_crc32_u32(0, static_cast<uint32_t>(bits)) ^ static_cast<uint32_t>(bits >> 32);
  }
  return first ^ second;
}
#endif

}  // namespace

uint32_t JoinCrc32cPortable(uint32_t first, uint32_t second, uint64_t second_size) {
  for (size_t place = 0; second_size != 0; ++place, second_size >>= 8) {
    first = Multiply(first, kFactors[place][second_size % 256]);
  }
  return first ^ second;
}

uint32_t JoinCrc32c(uint32_t first, uint32_t second, uint64_t second_size) {
#if defined(__x86_64__)
  if (UseAvx2()) return JoinCrc32cClmul(first, second, second_size);
#endif
  return JoinCrc32cPortable(first, second, second_size);
}

}  // namespace recordmill
