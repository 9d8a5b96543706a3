#include "images/crop.h"

#include <algorithm>
#include <cmath>

#include "base/checksum.h"

namespace recordmill {
namespace {

/// A sequence of random numbers.
class Draws {
 public:
  explicit Draws(uint64_t seed) : seed_(seed) {}

  /// Uniform, from `low` up to but not including `high`.
  double Between(double low, double high) {
    const uint64_t bits = HashCombine(seed_, count_++) >> 11;  // As many as a double holds.
    return low + (high - low) * (static_cast<double>(bits) * 0x1p-53);
  }

  /// A whole number from 0 to `most`, each equally likely.
  double UpTo(double most) { return std::min(std::floor(Between(0, most + 1)), most); }

 private:
  uint64_t seed_;
  uint64_t count_ = 0;
};

/// As Python's round(), which torchvision uses: a half goes to the even neighbour.
double Round(double value) { return std::nearbyint(value); }

/// The distribution of torchvision's RandomResizedCrop: the area is uniform, the logarithm of the
/// aspect ratio is uniform, and a box that does not fit is drawn again.
CropBox RandomCrop(const ImageRecipe& recipe, double height, double width, Draws& draws) {
  constexpr int kAttempts = 10;
  const auto [narrowest, widest] = recipe.ratio;
  CropBox box;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const double area = height * width * draws.Between(recipe.scale.first, recipe.scale.second);
    const double ratio = std::exp(draws.Between(std::log(narrowest), std::log(widest)));
    box.width = Round(std::sqrt(area * ratio));
    box.height = Round(std::sqrt(area / ratio));
    if (box.width < 1 || box.width > width || box.height < 1 || box.height > height) continue;
    box.top = draws.UpTo(height - box.height);
    box.left = draws.UpTo(width - box.width);
    return box;
  }
  // No draw fitted, so take the largest central box that has an allowed aspect ratio.
  box.width = std::clamp(Round(height * widest), 1.0, width);
  box.height = std::clamp(Round(width / narrowest), 1.0, height);
  box.left = std::floor((width - box.width) / 2);
  box.top = std::floor((height - box.height) / 2);
  return box;
}

/// The box that torchvision's Resize and then CenterCrop take. They round the resized image's sides
/// and the crop's place in it to whole pixels, so the same is done here.
CropBox CentreCrop(const ImageRecipe& recipe, double height, double width) {
  const double crop_height = recipe.size.first;
  const double crop_width = recipe.size.second;
  // The resized image is the smallest one that covers this.
  double resized_height = Round(crop_height / recipe.fraction);
  double resized_width = Round(crop_width / recipe.fraction);
  if (resized_height * width >= resized_width * height) {
    resized_width = std::floor(resized_height * width / height);
  } else {
    resized_height = std::floor(resized_width * height / width);
  }
  return {.left = Round((resized_width - crop_width) / 2) * width / resized_width,
          .top = Round((resized_height - crop_height) / 2) * height / resized_height,
          .width = crop_width * width / resized_width,
          .height = crop_height * height / resized_height};
}

}  // namespace

CropBox ChooseCrop(const ImageRecipe& recipe, ImageSize image, uint64_t chance) {
  const auto height = static_cast<double>(image.height);
  const auto width = static_cast<double>(image.width);
  Draws draws(chance);
  const bool flipped = draws.Between(0, 1) < recipe.flip;
  CropBox box{0, 0, width, height};
  if (recipe.crop == ImageRecipe::Crop::kRandom) box = RandomCrop(recipe, height, width, draws);
  if (recipe.crop == ImageRecipe::Crop::kCenter) box = CentreCrop(recipe, height, width);
  box.flipped = flipped;
  return box;
}

}  // namespace recordmill
