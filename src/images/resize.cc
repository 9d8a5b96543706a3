#include "images/resize.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace recordmill {
namespace {

using Filter = Resizer::Filter;

constexpr int32_t kHalf = 1 << (Filter::kBits - 1);
// Rows are blended first, this many at a time, so that the second pass finds them in the cache.
constexpr int64_t kBand = 4;

/// Rows in scratch memory, with room after each for whole-vector loads and stores.
struct Band {
  uint8_t* data;
  size_t stride;
  uint8_t* row(int64_t i) const { return data + i * stride; }
};

/// Makes output row `y`, still at the input's width.
void BlendRows(const Filter& filter, int64_t y, const PixelView& in, uint8_t* out) {
  const int16_t* weights = &filter.fixed[y * filter.stride];
  const uint8_t* top = in.row(filter.first[y]);
  const size_t size = in.raster.row_bytes();
  // Blocks of a fixed length let the compiler use whatever vectors the target has.
  constexpr size_t kBlock = 32;
  for (size_t x = 0; x < size; x += kBlock) {
    std::array<int32_t, kBlock> sums{};
    for (int64_t tap = 0; tap < filter.taps; ++tap) {
      for (size_t i = 0; i < kBlock; ++i) sums[i] += weights[tap] * top[tap * in.stride + x + i];
    }
    for (size_t i = 0; i < kBlock; ++i) out[x + i] = (sums[i] + kHalf) >> Filter::kBits;
  }
}

/// Brings a band of rows to the output's width.
void BlendColumns(const Filter& filter, int channels, Band in, Band out) {
  for (int64_t row = 0; row < kBand; ++row) {
    uint8_t* to = out.row(row);
    for (size_t x = 0; x < filter.first.size(); ++x) {
      const int16_t* weights = &filter.fixed[x * filter.stride];
      const uint8_t* left = in.row(row) + static_cast<size_t>(filter.first[x]) * channels;
      for (int c = 0; c < channels; ++c) {
        int32_t sum = kHalf;
        for (int64_t tap = 0; tap < filter.taps; ++tap) {
          sum += weights[tap] * left[tap * channels + c];
        }
        *to++ = sum >> Filter::kBits;
      }
    }
  }
}

#if defined(__x86_64__)

[[gnu::target("avx2")]] inline __m256i AddProducts(__m256i sum, __m256i pairs, __m256i weights) {
  return _mm256_add_epi32(sum, _mm256_madd_epi16(pairs, weights));
}

[[gnu::target("avx2")]] inline __m256i Narrow(__m256i low, __m256i high) {
  return _mm256_packs_epi32(_mm256_srai_epi32(low, Filter::kBits),
                            _mm256_srai_epi32(high, Filter::kBits));
}

[[gnu::target("avx2")]] void BlendRowsAvx2(const Filter& filter, int64_t y, const PixelView& in,
                                           uint8_t* out) {
  const int16_t* weights = &filter.fixed[y * filter.stride];
  const uint8_t* top = in.row(filter.first[y]);
  const size_t size = in.raster.row_bytes();
  const size_t stride = in.stride;
  const int64_t taps = filter.taps;
  const __m256i zero = _mm256_setzero_si256();
  for (size_t x = 0; x < size; x += 32) {
    __m256i s0 = _mm256_set1_epi32(kHalf), s1 = s0, s2 = s0, s3 = s0;
    for (int64_t tap = 0; tap < taps; tap += 2) {
      const uint8_t* upper = top + tap * stride + x;
      const uint8_t* lower = tap + 1 < taps ? upper + stride : upper;
      const __m256i a = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(upper));
      const __m256i b = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(lower));
      const __m256i pair = _mm256_set1_epi32(Load<int32_t>(weights + tap));
      const __m256i low = _mm256_unpacklo_epi8(a, b);
      const __m256i high = _mm256_unpackhi_epi8(a, b);
      s0 = AddProducts(s0, _mm256_unpacklo_epi8(low, zero), pair);
      s1 = AddProducts(s1, _mm256_unpackhi_epi8(low, zero), pair);
      s2 = AddProducts(s2, _mm256_unpacklo_epi8(high, zero), pair);
      s3 = AddProducts(s3, _mm256_unpackhi_epi8(high, zero), pair);
    }
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + x),
                        _mm256_packus_epi16(Narrow(s0, s1), Narrow(s2, s3)));
  }
}

/// Eight bytes at `at` in the low lane, and those of the next row in the high lane.
[[gnu::target("avx2")]] inline __m256i LoadTwoRows(const uint8_t* at, size_t stride) {
  return _mm256_blend_epi32(_mm256_set1_epi64x(Load<int64_t>(at)),
                            _mm256_set1_epi64x(Load<int64_t>(at + stride)), 0xF0);
}

[[gnu::target("avx2")]] void BlendColumnsAvx2(const Filter& filter, int channels, Band in,
                                              Band out) {
  // Puts each channel of two neighbouring pixels side by side, as 16-bit numbers.
  std::array<int8_t, 16> order{};
  order.fill(-1);
  for (int c = 0; c < channels; ++c) {
    order[4 * c] = static_cast<int8_t>(c);
    order[4 * c + 2] = static_cast<int8_t>(channels + c);
  }
  const __m256i spread =
      _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(order.data())));
  const int64_t taps = filter.stride;
  const int16_t* weights = filter.fixed.data();
  uint8_t* to = out.data;
  for (const int64_t first : filter.first) {
    const uint8_t* at = in.data + first * channels;
    __m256i upper = _mm256_set1_epi32(kHalf), lower = upper;
    for (int64_t tap = 0; tap < taps; tap += 2, weights += 2, at += 2 * channels) {
      const __m256i pair = _mm256_set1_epi32(Load<int32_t>(weights));
      const __m256i a = LoadTwoRows(at, in.stride);
      const __m256i b = LoadTwoRows(at + 2 * in.stride, in.stride);
      upper = AddProducts(upper, _mm256_shuffle_epi8(a, spread), pair);
      lower = AddProducts(lower, _mm256_shuffle_epi8(b, spread), pair);
    }
    const __m256i words = Narrow(upper, lower);
    const __m256i bytes = _mm256_packus_epi16(words, words);
    // Four bytes a pixel; the next pixel overwrites those that are too many.
    Store(to, _mm256_extract_epi32(bytes, 0));
    Store(to + out.stride, _mm256_extract_epi32(bytes, 4));
    Store(to + 2 * out.stride, _mm256_extract_epi32(bytes, 1));
    Store(to + 3 * out.stride, _mm256_extract_epi32(bytes, 5));
    to += channels;
  }
}

#else
constexpr auto BlendRowsAvx2 = BlendRows;
constexpr auto BlendColumnsAvx2 = BlendColumns;
#endif

}  // namespace

void Resizer::Filter::Prepare(int64_t new_inputs, const Interval& new_interval, int64_t outputs) {
  if (new_inputs == inputs && new_interval == interval && std::ssize(first) == outputs) return;
  inputs = new_inputs;
  interval = new_interval;
  const double ratio = interval.length / static_cast<double>(outputs);
  const double reach = std::max(ratio, 1.0);  // From the triangle's peak to its foot, in inputs.
  const double slope = 1 / reach;
  taps = std::min(inputs, static_cast<int64_t>(std::ceil(2 * reach)));
  stride = taps + taps % 2;
  first.resize(outputs);
  exact.assign(outputs * stride, 0);
  fixed.assign(outputs * stride, 0);
  for (int64_t step = 0; step < outputs; ++step) {
    const int64_t i = interval.mirrored ? outputs - 1 - step : step;
    const double centre = interval.start + (static_cast<double>(step) + 0.5) * ratio - 0.5;
    // Truncation rounds the wrong way only below 0, where the clamp takes over.
    const auto first_in_reach = static_cast<int64_t>(centre - reach + 1);
    first[i] = static_cast<int32_t>(std::clamp<int64_t>(first_in_reach, 0, inputs - taps));
    const auto weight = [&](int64_t tap) {
      return std::max(0.0, 1 - std::abs(static_cast<double>(first[i] + tap) - centre) * slope);
    };
    double total = 0;
    for (int64_t tap = 0; tap < taps; ++tap) total += weight(tap);
    assert(total > 0);
    const double scale = 1 / total;
    // Rounding the running sum, not each weight, keeps a flat colour exact at any ratio.
    double sum_and_half = 0.5;
    int32_t given = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const double share = weight(tap) * scale;
      sum_and_half += share * (1 << kBits);
      const auto due = static_cast<int32_t>(sum_and_half);
      exact[i * stride + tap] = static_cast<float>(share);
      fixed[i * stride + tap] = static_cast<int16_t>(due - given);
      given = due;
    }
  }
}

void Resizer::Resize(const PixelView& in, const Interval& rows, const Interval& columns,
                     ImageSize size, uint8_t* out) {
  const Raster& from = in.raster;
  down_.Prepare(from.height, rows, size.height);
  across_.Prepare(from.width, columns, size.width);
  const Raster to{size.height, size.width, from.channels, from.sample_bytes};
  if (from.sample_bytes == 1) {
    ResizeBytes(in, to, out);
  } else if (from.sample_bytes == 2) {
    ResizeWide<uint16_t>(in, to, out);
  } else {
    ResizeWide<float>(in, to, out);
  }
}

void Resizer::Resize(const PixelView& in, ImageSize size, uint8_t* out) {
  Resize(in, {0, static_cast<double>(in.raster.height)}, {0, static_cast<double>(in.raster.width)},
         size, out);
}

void Resizer::ResizeBytes(const PixelView& in, const Raster& to, uint8_t* out) {
  const Raster& from = in.raster;
  const size_t wide_stride = from.row_bytes() + kPadding;
  const size_t done_stride = to.row_bytes() + kPadding;
  rows_.Resize(kBand * (wide_stride + done_stride));
  const Band wide{rows_.data(), wide_stride};
  const Band done{wide.row(kBand), done_stride};
  const auto blend_rows = vectorised_ ? BlendRowsAvx2 : BlendRows;
  const auto blend_columns = vectorised_ ? BlendColumnsAvx2 : BlendColumns;
  for (int64_t y = 0; y < to.height; y += kBand) {
    const int64_t count = std::min(kBand, to.height - y);
    for (int64_t i = 0; i < count; ++i) {
      blend_rows(down_, y + i, in, wide.row(i));
    }
    blend_columns(across_, from.channels, wide, done);
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(out + (y + i) * to.row_bytes(), done.row(i), to.row_bytes());
    }
  }
}

// Weights of 0 are passed over, so that a NaN in a depth map spreads no further than it must.
template <typename T>
void Resizer::ResizeWide(const PixelView& pixels, const Raster& to, uint8_t* out) {
  const size_t samples = pixels.raster.row_bytes() / sizeof(T);
  rows_.Resize(samples * sizeof(float));
  auto* row = rows_.as<float>();
  for (int64_t y = 0; y < to.height; ++y) {
    std::fill_n(row, samples, 0.0F);
    for (int64_t tap = 0; tap < down_.taps; ++tap) {
      const float weight = down_.exact[y * down_.stride + tap];
      if (weight == 0) continue;
      const uint8_t* in = pixels.row(down_.first[y] + tap);
      for (size_t i = 0; i < samples; ++i) row[i] += weight * Load<T>(in + i * sizeof(T));
    }
    for (int64_t x = 0; x < to.width; ++x) {
      const float* weights = &across_.exact[x * across_.stride];
      const float* left = row + static_cast<size_t>(across_.first[x]) * to.channels;
      for (int c = 0; c < to.channels; ++c, out += sizeof(T)) {
        float sum = 0;
        for (int64_t tap = 0; tap < across_.taps; ++tap) {
          if (weights[tap] != 0) sum += weights[tap] * left[tap * to.channels + c];
        }
        if constexpr (std::is_integral_v<T>) sum = std::min(sum + 0.5F, 65535.0F);
        Store(out, static_cast<T>(sum));
      }
    }
  }
}

}  // namespace recordmill
