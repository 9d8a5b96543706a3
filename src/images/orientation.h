#pragma once

#include "base/bytes.h"
#include "images/raster.h"

namespace recordmill {

/// How to turn stored pixels upright: first the mirrorings, and then the transposition. The eight
/// combinations are EXIF's eight orientations.
struct Orientation {
  bool mirror_columns = false;  ///< Left and right change places.
  bool mirror_rows = false;     ///< Top and bottom change places.
  bool transpose = false;       ///< Rows become columns.

  bool upright() const { return !mirror_columns && !mirror_rows && !transpose; }
  /// A stored size as it is when upright, and also the other way round.
  ImageSize Apply(ImageSize size) const {
    return transpose ? ImageSize{size.width, size.height} : size;
  }
};

/// The orientation that EXIF data declares. Data that is absent or damaged means upright, as it
/// does to image viewers.
Orientation OrientationOf(Bytes exif);

/// Writes the pixels upright.
void Orient(const PixelView& in, Orientation orientation, uint8_t* out);

}  // namespace recordmill
