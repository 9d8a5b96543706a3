#pragma once

#include <cstdint>

#include "base/buffer.h"
#include "base/limits.h"
#include "images/codec.h"
#include "images/resize.h"

namespace recordmill {

/// One image, as its file declares it and once resized.
inline constexpr Limit kMaxImagePixels{"RECORDMILL_MAX_IMAGE_PIXELS", uint64_t{1} << 27};

/// What every image of a column is turned into.
struct ImageTarget {
  /// A height or width of 0 is the file's own. Four bytes a sample means one channel of float32,
  /// stored as the four channels of a PNG.
  Raster raster{};
  /// Whether an image of another size is resized, or refused.
  bool resize = false;
};

/// Decodes JPEG and PNG files, told apart by their first bytes. One thread at a time.
class ImageReader {
 public:
  explicit ImageReader(const ImageTarget& target);

  /// Appends the pixels to `out`, and returns their layout. Throws BadData for a bad image, and
  /// for one past kMaxImagePixels before allocating for it.
  Raster Read(Bytes file, Buffer& out);

 private:
  Raster Admit(const ImageHeader& header) const;

  ImageTarget target_;
  uint64_t max_pixels_;
  Resizer resizer_;
  Buffer decoded_;
  Buffer recast_;
};

}  // namespace recordmill
