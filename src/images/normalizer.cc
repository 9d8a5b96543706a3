#include "images/normalizer.h"

#include <arrow/type.h>
#include <arrow/util/float16.h>

#include <cassert>
#include <cstring>
#include <span>

#include "base/bytes.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace recordmill {
namespace {

constexpr int kLevels = 256;

double ValueFor(std::span<const double> values, int channel, double fallback) {
  if (values.empty()) return fallback;
  return values[values.size() == 1 ? 0 : channel];
}

#if defined(__x86_64__)

/// Writes channel `channel` of `count` pixels as floats.
[[gnu::target("avx2")]] void WritePlaneAvx2(const uint8_t* pixels, size_t count, int channels,
                                            int channel, float scale, float offset, float* out) {
  const auto write_one = [&](size_t i) {
    out[i] = static_cast<float>(pixels[i * channels + channel]) * scale + offset;
  };
  // Takes the channel from each of four pixels, and widens it to 32 bits.
  std::array<int8_t, 16> order{};
  order.fill(-1);
  for (int i = 0; i < 4; ++i) order[4 * i] = static_cast<int8_t>(i * channels + channel);
  const __m256i select =
      _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(order.data())));
  const __m256 scales = _mm256_set1_ps(scale);
  const __m256 offsets = _mm256_set1_ps(offset);

  size_t i = 0;
  for (; i < count && reinterpret_cast<uintptr_t>(out + i) % 32 != 0; ++i) write_one(i);
  for (; i + 8 <= count; i += 8) {
    const uint8_t* const first = pixels + i * channels;
    const __m256i bytes =
        _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(first + 4 * channels),
                            reinterpret_cast<const __m128i*>(first));
    const __m256 samples = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, select));
    // A batch of images does not fit in the cache, so fetching its old bytes would be wasted.
    _mm256_stream_ps(out + i, _mm256_add_ps(_mm256_mul_ps(samples, scales), offsets));
  }
  for (; i < count; ++i) write_one(i);
  _mm_sfence();
}

#else
void WritePlaneAvx2(const uint8_t*, size_t, int, int, float, float, float*) {}
#endif

}  // namespace

std::shared_ptr<arrow::DataType> SampleTypeOf(const ImageRecipe& recipe) {
  if (recipe.dtype) return recipe.dtype;
  return recipe.mean.empty() && recipe.std.empty() ? arrow::uint8() : arrow::float32();
}

Normalizer::Normalizer(const ImageRecipe& recipe, int channels, bool vectorised)
    : channels_(channels),
      sample_bytes_(SampleTypeOf(recipe)->byte_width()),
      planar_(recipe.layout == ImageRecipe::Layout::kCHW),
      vectorised_(vectorised),
      table_(static_cast<size_t>(channels) * kLevels * sample_bytes_) {
  uint8_t* entry = table_.data();
  for (int channel = 0; channel < channels; ++channel) {
    const double mean = ValueFor(recipe.mean, channel, 0);
    const double deviation = ValueFor(recipe.std, channel, 1);
    scales_[channel] = static_cast<float>(1 / (255 * deviation));
    offsets_[channel] = static_cast<float>(-mean / deviation);
    for (int level = 0; level < kLevels; ++level, entry += sample_bytes_) {
      const float value = static_cast<float>(level) * scales_[channel] + offsets_[channel];
      if (sample_bytes_ == 1) Store(entry, static_cast<uint8_t>(level));
      if (sample_bytes_ == 2) Store(entry, arrow::util::Float16::FromFloat(value).bits());
      if (sample_bytes_ == 4) Store(entry, value);
      if (sample_bytes_ == 8) Store(entry, (level / 255.0 - mean) / deviation);
    }
  }
}

void Normalizer::Write(const PixelView& image, uint8_t* out) const {
  assert(image.raster.channels == channels_ && image.stride == image.raster.row_bytes());
  const size_t count = image.raster.height * image.raster.width;
  if (sample_bytes_ == 1 && !planar_) {
    std::memcpy(out, image.data, image.raster.bytes());
  } else if (sample_bytes_ == 4 && planar_ && vectorised_) {
    for (int channel = 0; channel < channels_; ++channel) {
      WritePlaneAvx2(image.data, count, channels_, channel, scales_[channel], offsets_[channel],
                     reinterpret_cast<float*>(out) + channel * count);
    }
  } else if (sample_bytes_ == 1) {
    WriteByTable(image, out);
  } else if (sample_bytes_ == 2) {
    WriteByTable(image, reinterpret_cast<uint16_t*>(out));
  } else if (sample_bytes_ == 4) {
    WriteByTable(image, reinterpret_cast<float*>(out));
  } else {
    WriteByTable(image, reinterpret_cast<double*>(out));
  }
}

template <typename T>
void Normalizer::WriteByTable(const PixelView& image, T* out) const {
  const size_t count = image.raster.height * image.raster.width;
  const size_t channels = channels_;
  const size_t step = planar_ ? 1 : channels;
  for (size_t channel = 0; channel < channels; ++channel) {
    const uint8_t* const table = table_.data() + channel * kLevels * sizeof(T);
    const uint8_t* const from = image.data + channel;
    T* const to = out + (planar_ ? channel * count : channel);
    for (size_t i = 0; i < count; ++i) {
      to[i * step] = Load<T>(table + from[i * channels] * sizeof(T));
    }
  }
}

}  // namespace recordmill
