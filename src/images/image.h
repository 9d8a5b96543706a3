#pragma once

#include <cstdint>

#include "base/buffer.h"
#include "images/codec.h"
#include "images/resize.h"

namespace recordmill {

/// What every image of a column is turned into.
struct ImageTarget {
  /// A height or width of 0 accepts the file's own. Four bytes per sample mean one channel of
  /// float32, which is stored as the four channels of a PNG.
  Raster raster{};
  /// Whether an image of another size is resized. If not, it is refused.
  bool resize = false;
  /// Whether images are turned upright by their EXIF orientation.
  bool exif_transpose = false;
};

/// Decodes whole images, as Feature::Encoding::kImage asks. One thread at a time.
class ImageReader {
 public:
  explicit ImageReader(const ImageTarget& target);

  /// Appends the pixels to `out`, and returns their layout. Throws BadData for a bad image, and
  /// for one past kMaxImagePixels before allocating for it.
  Raster Read(Bytes file, Buffer& out);

 private:
  /// The result's layout for an image of this upright size. Throws if the target rules it out.
  Raster ResultFor(ImageSize size) const;
  /// Appends the image to `out` in its stored orientation, and at `size`.
  void ReadAtSize(Bytes file, ImageDecoder& decoder, ImageSize size, Buffer& out);

  ImageTarget target_;
  uint64_t max_pixels_;
  Resizer resizer_;
  Buffer before_resizing_;
  Buffer before_orienting_;
};

}  // namespace recordmill
