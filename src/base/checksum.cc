#include "base/checksum.h"

#include <isa-l/crc.h>

#include <algorithm>

#include "base/cpu.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace recordmill {
namespace {

#if defined(__x86_64__)
constexpr size_t kFoldSize = 128;

// x^power modulo CRC-32's polynomial, in the bit order of a carry-less multiplication.
constexpr int64_t FoldConstant(size_t power) {
  uint32_t rest = 0x80000000;
  for (; power > 0; --power) rest = rest >> 1 ^ (rest & 1) * 0xEDB88320;
  return int64_t{rest} << 1;
}

// Without AVX-512, ISA-L multiplies 128 bits at a time, at half the speed of its CRC-32C. This
// folds the bytes, 256 bits at a time, into kFoldSize with the same CRC, and leaves those to it.
[[gnu::target("avx2,vpclmulqdq")]] uint32_t FoldedCrc32(Bytes bytes, uint32_t so_far) {
  constexpr int64_t kLow = FoldConstant(8 * kFoldSize + 32),
                    kHigh = FoldConstant(8 * kFoldSize - 32);
  const __m256i factors = _mm256_set_epi64x(kHigh, kLow, kHigh, kLow);
  const auto* in = reinterpret_cast<const __m256i*>(bytes.data());
  __m256i sums[4];
  for (__m256i& sum : sums) sum = _mm256_loadu_si256(in++);
  sums[0] ^= _mm256_set_epi64x(0, 0, 0, ~so_far);
  for (size_t folds = bytes.size() / kFoldSize; folds > 1; --folds) {
#pragma GCC unroll 4
    for (__m256i& sum : sums) {
      sum = _mm256_clmulepi64_epi128(sum, factors, 0x00) ^
            _mm256_clmulepi64_epi128(sum, factors, 0x11) ^ _mm256_loadu_si256(in++);
    }
  }
  uint8_t folded[kFoldSize];
  std::memcpy(folded, sums, kFoldSize);
  const Bytes rest = bytes.last(bytes.size() % kFoldSize);
  return crc32_gzip_refl(crc32_gzip_refl(~0U, folded, kFoldSize), rest.data(), rest.size());
}

// For a header's few words, calling ISA-L costs more than the sum itself.
[[gnu::target("sse4.2")]] uint32_t Crc32cOfWords(Bytes bytes, uint32_t crc) {
  for (size_t at = 0; at < bytes.size(); at += 4)
    crc = _mm_crc32_u32(crc, Load<uint32_t>(&bytes[at]));
  return crc;
}

[[gnu::target("avx")]] void ZeroUpperHalves() { _mm256_zeroupper(); }
#endif

/// ISA-L's AVX-512 checksums return with the upper halves of the vector registers in use. Intel's
/// processors then stall at each switch between SSE and AVX code, until those are cleared.
uint32_t AfterIsal(uint32_t crc) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx")) ZeroUpperHalves();
#endif
  return crc;
}

}  // namespace

uint32_t Crc32c(Bytes bytes, uint32_t so_far) {
#if defined(__x86_64__)
  if (bytes.size() <= 16 && bytes.size() % 4 == 0 && UseAvx2())
    return ~Crc32cOfWords(bytes, ~so_far);
#endif
  uint32_t crc = ~so_far;
  while (!bytes.empty()) {
    // ISA-L takes the length as an int.
    const size_t size = std::min<size_t>(bytes.size(), kGiB);
    crc = crc32_iscsi(const_cast<uint8_t*>(bytes.data()), static_cast<int>(size), crc);
    bytes = bytes.subspan(size);
  }
  return ~AfterIsal(crc);
}

uint32_t Crc32(Bytes bytes, uint32_t so_far) {
#if defined(__x86_64__)
  static const bool fold =
      UseAvx2() && __builtin_cpu_supports("vpclmulqdq") && !__builtin_cpu_supports("avx512f");
  if (fold && bytes.size() >= 8 * kFoldSize) return FoldedCrc32(bytes, so_far);
#endif
  return AfterIsal(crc32_gzip_refl(so_far, bytes.data(), bytes.size()));
}

uint64_t HashText(uint64_t hash, std::string_view text) {
  hash = HashCombine(hash, text.size());
  for (size_t at = 0; at < text.size(); at += 8) {
    uint64_t word = 0;
    std::memcpy(&word, text.data() + at, std::min<size_t>(8, text.size() - at));
    hash = HashCombine(hash, word);
  }
  return hash;
}

}  // namespace recordmill
