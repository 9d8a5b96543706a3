#include "images/cropper.h"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <utility>

namespace recordmill {
namespace {

/// A JPEG is decoded smaller only while the crop stays this many times as large as the result.
/// Decoding smaller is a cruder filter than resizing, and below this gap the difference shows.
constexpr double kShrinkGap = 3;

/// The same stretch of an axis of `extent` pixels, after that axis has been mirrored.
Interval Mirrored(Interval interval, int64_t extent) {
  interval.start = static_cast<double>(extent) - interval.start - interval.length;
  interval.mirrored = !interval.mirrored;
  return interval;
}

/// The first pixel and the number of pixels that cover `interval` and a margin on either side.
std::pair<int64_t, int64_t> Cover(const Interval& interval, double margin, int64_t extent) {
  const auto begin = static_cast<int64_t>(std::floor(interval.start - margin));
  const auto end = static_cast<int64_t>(std::ceil(interval.start + interval.length + margin));
  const int64_t first = std::clamp<int64_t>(begin, 0, extent - 1);
  return {first, std::clamp(end, first + 1, extent) - first};
}

/// An interval of the file's pixels, in decoded pixels that are counted from `origin`.
Interval InDecodedPixels(const Interval& interval, int shrink, int64_t origin) {
  return {interval.start / shrink - static_cast<double>(origin), interval.length / shrink,
          interval.mirrored};
}

}  // namespace

Cropper::Cropper(const ImageRecipe& recipe, int channels)
    : recipe_(recipe),
      raster_{recipe.size.first, recipe.size.second, channels, 1},
      max_pixels_(kMaxImagePixels.value()),
      result_(raster_.bytes()) {}

CropBox Cropper::CropFile(Bytes file, uint64_t chance) {
  const std::unique_ptr<ImageDecoder> decoder = OpenImage(file, max_pixels_);
  const Orientation orientation =
      recipe_.exif_transpose ? OrientationOf(decoder->exif()) : Orientation{};
  const CropBox box = ChooseCrop(recipe_, orientation.Apply(decoder->size()), chance);
  const Plan plan = MakePlan(box, decoder->size(), orientation);

  const double ratio = std::min(plan.rows.length / static_cast<double>(plan.size.height),
                                plan.columns.length / static_cast<double>(plan.size.width));
  const DecodeRequest request{.channels = raster_.channels,
                              .region = plan.region,
                              .max_shrink = static_cast<int64_t>(ratio / kShrinkGap)};
  decoded_.Resize(0);
  Resample(plan, DecodePixels(*decoder, request, decoded_));
  return box;
}

CropBox Cropper::CropPixels(const PixelView& image, uint64_t chance) {
  assert(image.raster.channels == raster_.channels && image.raster.sample_bytes == 1);
  const CropBox box = ChooseCrop(recipe_, image.raster.size(), chance);
  const Plan plan = MakePlan(box, image.raster.size(), {});
  // The copy gives the resizer the padding that it reads.
  const PixelView part = image.Part(plan.region);
  decoded_.Resize(0);
  for (int64_t y = 0; y < part.raster.height; ++y) {
    decoded_.Append({part.row(y), part.raster.row_bytes()});
  }
  Resample(plan, {.raster = part.raster, .left = plan.region.left, .top = plan.region.top});
  return box;
}

Cropper::Plan Cropper::MakePlan(const CropBox& box, ImageSize stored,
                                Orientation orientation) const {
  Plan plan{.rows = {box.top, box.height},
            .columns = {box.left, box.width, box.flipped},
            .transpose = orientation.transpose,
            .size = orientation.Apply(raster_.size())};
  // Undo the orientation, last step first.
  if (orientation.transpose) std::swap(plan.rows, plan.columns);
  if (orientation.mirror_rows) plan.rows = Mirrored(plan.rows, stored.height);
  if (orientation.mirror_columns) plan.columns = Mirrored(plan.columns, stored.width);

  // A random crop is cut out and then resized, so the filter sees nothing outside it. A centre crop
  // is cut from the resized image, so the filter reaches past its edges.
  const auto margin = [&](const Interval& interval, int64_t outputs) {
    if (recipe_.crop != ImageRecipe::Crop::kCenter) return 0.0;
    return std::max(interval.length / static_cast<double>(outputs), 1.0);
  };
  const auto [top, height] = Cover(plan.rows, margin(plan.rows, plan.size.height), stored.height);
  const auto [left, width] =
      Cover(plan.columns, margin(plan.columns, plan.size.width), stored.width);
  plan.region = {left, top, width, height};
  return plan;
}

void Cropper::Resample(const Plan& plan, const DecodedImage& image) {
  // The decoder may have given more than the region, which must not change the result.
  const int shrink = image.shrink;
  const int64_t left = plan.region.left / shrink;
  const int64_t top = plan.region.top / shrink;
  const int64_t right = CeilDiv<int64_t>(plan.region.left + plan.region.width, shrink);
  const int64_t bottom = CeilDiv<int64_t>(plan.region.top + plan.region.height, shrink);
  assert(left >= image.left && right <= image.left + image.raster.width);
  assert(top >= image.top && bottom <= image.top + image.raster.height);
  const PixelView pixels =
      PixelView(image.raster, decoded_.data())
          .Part({left - image.left, top - image.top, right - left, bottom - top});

  const Interval rows = InDecodedPixels(plan.rows, shrink, top);
  const Interval columns = InDecodedPixels(plan.columns, shrink, left);
  if (!plan.transpose) {
    resizer_.Resize(pixels, rows, columns, plan.size, result_.data());
    return;
  }
  before_transposing_.Resize(raster_.bytes());
  resizer_.Resize(pixels, rows, columns, plan.size, before_transposing_.data());
  const Raster raster{plan.size.height, plan.size.width, raster_.channels, 1};
  Orient({raster, before_transposing_.data()}, {.transpose = true}, result_.data());
}

}  // namespace recordmill
