#pragma once

#include <cstdint>

#include "base/buffer.h"
#include "images/codec.h"
#include "images/crop.h"
#include "images/orientation.h"
#include "images/resize.h"

namespace recordmill {

/// The geometry of a recipe: it crops, resizes, orients and flips, and decodes no more of a file
/// than the crop needs. The result has 8-bit samples. One thread at a time.
class Cropper {
 public:
  /// `recipe` has been checked, and outlives the cropper.
  Cropper(const ImageRecipe& recipe, int channels);

  /// Both leave the image in result(), and return what was taken. Throws BadData for a bad file.
  CropBox CropFile(Bytes file, uint64_t chance);
  /// `image` has 8-bit samples, and the cropper's channels.
  CropBox CropPixels(const PixelView& image, uint64_t chance);

  /// It lasts until the next call, and kPadding readable bytes follow it.
  PixelView result() const { return {raster_, result_.data()}; }

 private:
  /// A crop in the axes of the stored image.
  struct Plan {
    Interval rows;
    Interval columns;
    bool transpose = false;
    ImageSize size;  ///< Of the result, before it is transposed.
    Region region;   ///< The pixels that the filter may read.
  };

  Plan MakePlan(const CropBox& box, ImageSize stored, Orientation orientation) const;
  /// Fills `result_` from `decoded_`, which `image` describes.
  void Resample(const Plan& plan, const DecodedImage& image);

  const ImageRecipe& recipe_;
  const Raster raster_;  // Of the result.
  const uint64_t max_pixels_;
  Resizer resizer_;
  Buffer decoded_;
  Buffer before_transposing_;
  Buffer result_;
};

}  // namespace recordmill
