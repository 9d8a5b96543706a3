#include "base/streaming_copy.h"

#include <algorithm>

#include "base/cpu.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace recordmill {
namespace {

#if defined(__x86_64__)
constexpr size_t kLine = 64;

// Only whole cache lines bypass the cache.
[[gnu::target("avx2")]] void StreamingCopyAvx2(uint8_t* to, Bytes from) {
  size_t at = std::min(from.size(), -reinterpret_cast<uintptr_t>(to) % kLine);
  std::copy_n(from.data(), at, to);
  for (; at + kLine <= from.size(); at += kLine) {
    const auto* in = reinterpret_cast<const __m256i*>(from.data() + at);
    auto* out = reinterpret_cast<__m256i*>(to + at);
    _mm256_stream_si256(out, _mm256_loadu_si256(in));
    _mm256_stream_si256(out + 1, _mm256_loadu_si256(in + 1));
  }
  std::copy_n(from.data() + at, from.size() - at, to + at);
  _mm_sfence();
}
#endif

}  // namespace

void StreamingCopy(uint8_t* to, Bytes from) {
#if defined(__x86_64__)
  if (UseAvx2()) return StreamingCopyAvx2(to, from);
#endif
  std::ranges::copy(from, to);
}

}  // namespace recordmill
