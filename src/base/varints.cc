#include "base/varints.h"

#include <array>

#include "base/cpu.h"
#include "base/wire.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace recordmill {
namespace {

constexpr uint64_t kHighBits = 0x8080808080808080;

[[noreturn]] void FailOverlong() { Corrupt("a varint is longer than 10 bytes"); }

/// Decodes the varints that start before `stop`; none may pass `end`.
inline void DecodeUntil(const uint8_t*& at, const uint8_t* stop, const uint8_t* end,
                        int64_t*& out) {
  while (at < stop) {
    const auto word = Load<uint64_t>(at);
    const uint64_t ends = ~word & kHighBits;
    const int size = std::countr_zero(ends) / 8 + 1;
    if (ends != 0 && size <= end - at) [[likely]] {
      *out++ = static_cast<int64_t>(JoinVarintBits(word & ~kHighBits & (ends ^ (ends - 1))));
      at += size;
    } else {
      ByteReader in({at, end});
      *out++ = static_cast<int64_t>(in.Varint());
      at = in.rest().data();
    }
  }
}

#if defined(__x86_64__)

// The kernel takes 8 bytes a step and decodes the varints that end in them. Those have at most 3
// bytes, so 2 bytes of history suffice and no step waits for the one before. The 10 continuation
// bits choose a shuffle that spreads the varints over 32-bit lanes.
constexpr int kHistory = 2;
constexpr uint8_t kTooLong = 0xFF;
constexpr size_t kValuesAhead = 256;

struct Steps {
  alignas(32) std::array<std::array<uint8_t, 32>, 1024> shuffle{};
  std::array<uint8_t, 1024> count{};
};

constexpr Steps MakeSteps() {
  // Widening interleaves the two halves of the register, which this order undoes.
  constexpr int kLaneOf[8] = {0, 1, 4, 5, 2, 3, 6, 7};
  Steps steps;
  for (unsigned bits = 0; bits < 1024; ++bits) {
    steps.shuffle[bits].fill(0x80);
    if ((bits & bits >> 1 & bits >> 2) != 0) {
      steps.count[bits] = kTooLong;
      continue;
    }
    for (int start = 0, at = 0; at < kHistory + 8; ++at) {
      if ((bits >> at & 1) != 0) continue;
      if (at >= kHistory) {
        const int lane = kLaneOf[steps.count[bits]++];
        for (int i = start; i <= at; ++i) steps.shuffle[bits][4 * lane + i - start] = i;
      }
      start = at + 1;
    }
  }
  return steps;
}
constexpr Steps kSteps = MakeSteps();

[[gnu::target("avx2,bmi2")]] size_t DecodeVarintsAvx2(Bytes run, int64_t* const first) {
  const uint8_t* at = run.data();
  const uint8_t* const end = at + run.size();
  int64_t* out = first;
  const __m256i low_bits = _mm256_set1_epi8(0x7F);
  const __m256i byte_weights = _mm256_set1_epi16(static_cast<int16_t>(0x8001));
  const __m256i pair_weights = _mm256_set1_epi32(0x40000001);
  const __m256i zero = _mm256_setzero_si256();
  // Plain decoding makes the history at the start, and gets past each longer varint.
  for (size_t plain = kHistory; end - at >= 32; plain = 64) {
    DecodeUntil(at, std::min(at + plain, end), end, out);
    for (; end - at >= 8; at += 8) {
      const __m256i bytes = _mm256_broadcastsi128_si256(
          _mm_loadu_si128(reinterpret_cast<const __m128i*>(at - kHistory)));
      const unsigned bits = _mm_movemask_epi8(_mm256_castsi256_si128(bytes)) & 1023;
      const uint8_t count = kSteps.count[bits];
      if (count == kTooLong) [[unlikely]]
        break;
      const __m256i spread = _mm256_shuffle_epi8(
          _mm256_and_si256(bytes, low_bits),
          _mm256_load_si256(reinterpret_cast<const __m256i*>(kSteps.shuffle[bits].data())));
      const __m256i values =
          _mm256_madd_epi16(_mm256_maddubs_epi16(byte_weights, spread), pair_weights);
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), _mm256_unpacklo_epi32(values, zero));
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + 4), _mm256_unpackhi_epi32(values, zero));
      out += count;
      // A batch of ids is larger than the cache, and stores to it would each wait for their line.
      __builtin_prefetch(out + kValuesAhead, 1);
    }
    // Back to the start of the varint that the last step left unfinished.
    at -= (at[-1] >> 7) + ((at[-1] & at[-2]) >> 7);
  }
  DecodeUntil(at, end, end, out);
  return out - first;
}

[[gnu::target("avx2,bmi2,popcnt")]] size_t CountVarintsAvx2(Bytes run) {
  size_t count = run.size();
  uint64_t recent = 0;  // The continuation bits of the last 64 bytes.
  uint64_t overlong = 0;
  for (size_t at = 0; at < run.size(); at += 32) {
    const uint64_t more = _bzhi_u32(
        _mm256_movemask_epi8(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(&run[at]))),
        std::min<size_t>(run.size() - at, 32));
    count -= _mm_popcnt_u64(more);
    recent = recent >> 32 | more << 32;
    const uint64_t twos = recent & recent >> 1;
    const uint64_t fours = twos & twos >> 2;
    overlong |= fours & fours >> 4 & twos >> 8;
  }
  if (overlong != 0) FailOverlong();
  return count;
}

#endif

}  // namespace

size_t CountVarintsPortable(Bytes run) {
  size_t count = 0;
  int continued = 0;
  for (const uint8_t byte : run) {
    count += byte < 0x80 ? 1 : 0;
    continued = (continued + 1) * (byte >> 7);
    if (continued == 10) FailOverlong();
  }
  return count;
}

size_t DecodeVarintsPortable(Bytes run, int64_t* const first) {
  const uint8_t* at = run.data();
  int64_t* out = first;
  DecodeUntil(at, at + run.size(), at + run.size(), out);
  return out - first;
}

size_t CountVarints(Bytes run) {
#if defined(__x86_64__)
  if (UseAvx2()) return CountVarintsAvx2(run);
#endif
  return CountVarintsPortable(run);
}

size_t DecodeVarints(Bytes run, int64_t* out) {
#if defined(__x86_64__)
  if (UseAvx2()) return DecodeVarintsAvx2(run, out);
#endif
  return DecodeVarintsPortable(run, out);
}

}  // namespace recordmill
