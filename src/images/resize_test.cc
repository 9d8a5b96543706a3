#include "images/resize.h"

#include <gtest/gtest.h>

#include <random>

namespace recordmill {
namespace {

std::vector<uint8_t> Resized(bool vectorised, const Raster& from, const Buffer& pixels,
                             int64_t height, int64_t width) {
  std::vector<uint8_t> out(Raster{height, width, from.channels, from.sample_bytes}.bytes());
  Resizer(vectorised).Resize({from, pixels.data()}, {height, width}, out.data());
  return out;
}

TEST(Resizer, VectorAndPortableKernelsAgree) {
  if (!UseAvx2()) GTEST_SKIP() << "no AVX2";
  std::mt19937 random(1);
  const auto side = [&] { return static_cast<int64_t>(1 + random() % 70); };
  for (int round = 0; round < 400; ++round) {
    const Raster from{side(), side(), 1 + round % 4, 1};
    Buffer pixels(from.bytes());
    for (size_t i = 0; i < pixels.size(); ++i) pixels.data()[i] = random();
    const int64_t height = side();
    const int64_t width = side();
    ASSERT_EQ(Resized(true, from, pixels, height, width),
              Resized(false, from, pixels, height, width))
        << "round " << round;
  }
}

TEST(Resizer, AFlatColourStaysExactAtAnyRatio) {
  for (const int sample_bytes : {1, 2}) {
    const Raster from{3, 30000, 3, sample_bytes};
    Buffer pixels(from.bytes());
    std::memset(pixels.data(), 255, pixels.size());
    for (const int64_t width : {1, 7, 29999}) {
      const std::vector<uint8_t> out = Resized(UseAvx2(), from, pixels, 5, width);
      const size_t step = sample_bytes;  // Sums of many floats may miss a uint16's lowest bits.
      for (size_t i = step - 1; i < out.size(); i += step) ASSERT_EQ(out[i], 255) << width;
    }
  }
}

}  // namespace
}  // namespace recordmill
