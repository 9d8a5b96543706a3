#pragma once

// Sizes, rectangles and pixels in memory.

#include <cstddef>
#include <cstdint>

namespace recordmill {

struct ImageSize {
  int64_t height = 0;
  int64_t width = 0;

  bool operator==(const ImageSize&) const = default;
};

/// A rectangle of whole pixels.
struct Region {
  int64_t left = 0;
  int64_t top = 0;
  int64_t width = 0;
  int64_t height = 0;
};

/// The layout of pixels in memory: rows of interleaved channels, with no gaps between them.
struct Raster {
  int64_t height = 0;
  int64_t width = 0;
  int channels = 0;      ///< 1 is grey, 2 is grey and alpha, 3 is RGB and 4 is RGBA.
  int sample_bytes = 0;  ///< 1 is uint8, 2 is uint16 and 4 is float32.

  ImageSize size() const { return {height, width}; }
  size_t pixel_bytes() const { return static_cast<size_t>(channels) * sample_bytes; }
  size_t row_bytes() const { return pixel_bytes() * width; }
  size_t bytes() const { return row_bytes() * height; }
  bool operator==(const Raster&) const = default;
};

/// Pixels that belong to someone else. They may be a region of a larger image.
struct PixelView {
  PixelView(const Raster& raster, const uint8_t* data)
      : raster(raster), data(data), stride(raster.row_bytes()) {}

  const uint8_t* row(int64_t y) const { return data + y * stride; }

  /// `region` lies within this view.
  PixelView Part(const Region& region) const {
    PixelView part = *this;
    part.raster.height = region.height;
    part.raster.width = region.width;
    part.data = row(region.top) + region.left * raster.pixel_bytes();
    return part;
  }

  Raster raster;
  const uint8_t* data;
  size_t stride;  ///< Bytes from the start of one row to the start of the next.
};

}  // namespace recordmill
