#include "report/thumbnail.h"

#include <arrow/util/base64.h>
#include <png.h>

#include <array>

#include "base/fail.h"
#include "images/image.h"

namespace recordmill::report {
namespace {

constexpr int64_t kLongestSide = 96;

std::string EncodePng(const Raster& raster, const uint8_t* pixels) {
  constexpr std::array<png_uint_32, 4> kFormats{PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB,
                                                PNG_FORMAT_RGBA};
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(raster.width),
                  .height = static_cast<png_uint_32>(raster.height),
                  .format = kFormats[raster.channels - 1]};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string png(size, '\0');
  if (png_image_write_to_memory(&image, png.data(), &size, 0, pixels, 0, nullptr) == 0) {
    Fail(Kind::kIo, {}, "cannot encode a thumbnail: {}", image.message);
  }
  png.resize(size);
  return png;
}

}  // namespace

Thumbnail ThumbnailOfPixels(const Raster& raster, const Buffer& pixels) {
  const int64_t longest = std::max({raster.height, raster.width, kLongestSide});
  Raster small = raster;
  small.height = std::max<int64_t>(raster.height * kLongestSide / longest, 1);
  small.width = std::max<int64_t>(raster.width * kLongestSide / longest, 1);
  Buffer resized(small.bytes());
  Resizer().Resize({raster, pixels.data()}, small.size(), resized.data());
  return {"data:image/png;base64," + arrow::util::base64_encode(EncodePng(small, resized.data())),
          fmt::format("{} × {}", raster.width, raster.height)};
}

std::optional<Thumbnail> ThumbnailOfFile(Bytes file) {
  Buffer pixels;
  Raster raster;
  try {
    raster = ImageReader({.raster = {.channels = 3, .sample_bytes = 1}}).Read(file, pixels);
  } catch (const BadData&) {
    return std::nullopt;
  }
  return ThumbnailOfPixels(raster, pixels);
}

}  // namespace recordmill::report
