#pragma once

#include <cstdint>

#include "images/raster.h"
#include "recordmill/images.h"

namespace recordmill {

/// The part of an upright image that a recipe takes, in its pixels. Only the edges of a centre crop
/// can lie inside a pixel.
struct CropBox {
  double left = 0;
  double top = 0;
  double width = 0;
  double height = 0;
  bool flipped = false;  ///< Whether the result is mirrored left to right.
};

/// A pure function of its arguments: `chance` seeds every draw. Runs are reproduced by these draws,
/// so the arithmetic never changes.
CropBox ChooseCrop(const ImageRecipe& recipe, ImageSize image, uint64_t chance);

}  // namespace recordmill
