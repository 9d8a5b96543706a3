#include "images/normalizer.h"

#include <gtest/gtest.h>

#include <random>

#include "base/buffer.h"

namespace recordmill {
namespace {

TEST(Normalizer, VectorAndPortableKernelsAgree) {
  if (!UseAvx2()) GTEST_SKIP() << "no AVX2";
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    const Raster raster{1 + round % 7, 1 + round % 23, 1 + round % 4, 1};
    Buffer pixels(raster.bytes());
    for (size_t i = 0; i < pixels.size(); ++i) pixels.data()[i] = random();
    ImageRecipe recipe{.mean = {0.1, 0.2, 0.3, 0.4}, .std = {0.23}};
    recipe.mean.resize(raster.channels);
    recipe.layout = ImageRecipe::Layout::kCHW;
    const auto written = [&](bool vectorised) {
      // The offset tries every alignment, and the values around the image must stay as they are.
      std::vector<float> out(raster.bytes() + 16, -7);
      Normalizer(recipe, raster.channels, vectorised)
          .Write({raster, pixels.data()}, reinterpret_cast<uint8_t*>(out.data() + round % 9));
      return out;
    };
    ASSERT_EQ(written(true), written(false)) << "round " << round;
  }
}

}  // namespace
}  // namespace recordmill
