#pragma once

// JPEG and PNG files to pixels. Any thread.

#include <cstdint>
#include <functional>

#include "base/bytes.h"

namespace recordmill {

/// The layout of pixels in memory: rows of interleaved channels, with no gaps.
struct Raster {
  int64_t height = 0;
  int64_t width = 0;
  int channels = 0;      ///< Grey, grey and alpha, RGB or RGBA.
  int sample_bytes = 0;  ///< uint8, uint16 or float32.

  size_t row_bytes() const { return static_cast<size_t>(width) * channels * sample_bytes; }
  size_t bytes() const { return row_bytes() * height; }
  bool operator==(const Raster&) const = default;
};

/// What a file declares, and what its decoder is about to write.
struct ImageHeader {
  int64_t height = 0;
  int64_t width = 0;
  int shrink = 1;  ///< Each pixel of `raster` stands for a square of this side.
  Raster raster{};
};

/// Gives room for header.raster, or throws. Called once, before any work that grows with the size.
using PlaceImage = std::function<uint8_t*(const ImageHeader& header)>;

/// Both come as near to `wish` as their library can. A JPEG shrinks while it stays at least as
/// large as `wish`, unless that has no size. They throw BadData rather than make up a pixel.
void DecodeJpeg(Bytes file, const Raster& wish, const PlaceImage& place);
void DecodePng(Bytes file, const Raster& wish, const PlaceImage& place);

}  // namespace recordmill
