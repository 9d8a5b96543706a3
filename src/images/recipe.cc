#include <arrow/type.h>

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "columns/types.h"
#include "images/codec.h"
#include "images/normalizer.h"
#include "recordmill/images.h"

namespace recordmill {
namespace {

/// Whether both ends are finite and in order, and the upper one is above 0.
bool IsRange(std::pair<double, double> range) {
  return range.first >= 0 && range.first <= range.second && range.second > 0 &&
         std::isfinite(range.second);
}

void CheckGeometry(const ImageRecipe& recipe) {
  const auto [height, width] = recipe.size;
  if (height < 1 || width < 1) {
    WrongCall("size is (height, width), both at least 1, not ({}, {})", height, width);
  }
  if (static_cast<uint64_t>(height) * width > kMaxImagePixels.value()) {
    WrongCall("a size of ({}, {}) is more than the {} pixels that {} allows", height, width,
              kMaxImagePixels.value(), kMaxImagePixels.variable);
  }
  // An upper end above 1 is allowed, as in torchvision: draws that do not fit are made again.
  if (!IsRange(recipe.scale) || recipe.scale.first > 1) {
    WrongCall(
        "scale is the least and the most of an image's area that a crop takes, such as "
        "(0.08, 1), not ({}, {})",
        recipe.scale.first, recipe.scale.second);
  }
  if (!IsRange(recipe.ratio) || recipe.ratio.first == 0) {
    WrongCall(
        "ratio is the least and the most that a crop's width over its height may be, such as "
        "(0.75, 1.33), not ({}, {})",
        recipe.ratio.first, recipe.ratio.second);
  }
  if (!(recipe.fraction >= 0.001 && recipe.fraction <= 1)) {
    WrongCall(
        "fraction is the share of the shorter side that a centre crop keeps, from 0.001 to "
        "1, not {}",
        recipe.fraction);
  }
  if (!(recipe.flip >= 0 && recipe.flip <= 1)) {
    WrongCall("flip is a probability from 0 to 1, not {}", recipe.flip);
  }
}

void CheckNormalising(const ImageRecipe& recipe) {
  const size_t most = std::max(recipe.mean.size(), recipe.std.size());
  const size_t least = std::min(recipe.mean.size(), recipe.std.size());
  if (most > 4 || (least > 1 && least != most)) {
    WrongCall("mean and std have one value, or one per channel; they have {} and {}",
              recipe.mean.size(), recipe.std.size());
  }
  // Values on the scale of 0 to 255 are a common mistake, and would train without any error.
  constexpr double kFarAboveOne = 10;
  for (const double mean : recipe.mean) {
    if (std::abs(mean) <= kFarAboveOne) continue;
    WrongCall("mean is on the scale from 0 to 1, not {}; divide values of 0 to 255 by 255", mean);
  }
  for (const double deviation : recipe.std) {
    if (deviation > 0 && deviation <= kFarAboveOne) continue;
    WrongCall(
        "std is above 0 and on the scale from 0 to 1, not {}; divide values of 0 to 255 by 255",
        deviation);
  }
  const TypePtr type = SampleTypeOf(recipe);
  if (type->id() != arrow::Type::UINT8 && !arrow::is_floating(type->id())) {
    WrongCall("dtype must be uint8, float16, float32 or float64, not {}", TypeName(type));
  }
  if (type->id() == arrow::Type::UINT8 && most > 0) {
    WrongCall("mean and std need a float dtype; leave dtype out to get float32");
  }
}

}  // namespace

void CheckImageRecipe(const ImageRecipe& recipe) {
  CheckGeometry(recipe);
  CheckNormalising(recipe);
}

}  // namespace recordmill
