#pragma once

#include <optional>
#include <string>

#include "base/buffer.h"
#include "images/raster.h"

namespace recordmill::report {

/// A small PNG, always encoded here, so that the browser never parses bytes from a file.
struct Thumbnail {
  std::string url;      ///< "data:image/png;base64,..."
  std::string caption;  ///< The original's width and height.
};

/// Nullopt unless `file` is a sound image.
std::optional<Thumbnail> ThumbnailOfFile(Bytes file);
/// `raster` has one byte a sample.
Thumbnail ThumbnailOfPixels(const Raster& raster, const Buffer& pixels);

}  // namespace recordmill::report
