#include "images/image.h"

#include <algorithm>
#include <string>

#include "base/fail.h"
#include "columns/types.h"
#include "images/orientation.h"

namespace recordmill {
namespace {

std::string SideName(int64_t side) { return side == 0 ? "?" : std::to_string(side); }

/// TFDS stores the four bytes of each float32 as the channels of a PNG.
DecodedImage DecodeFloats(Bytes file, ImageDecoder& decoder, Buffer& out) {
  DecodedImage image = decoder.Decode({.channels = 4}, out);
  if (image.raster.channels != 4 || ImageFormatOf(file) != "PNG") {
    throw BadData(Kind::kSchema, "a float32 image is not stored as a PNG of four channels");
  }
  image.raster.channels = 1;
  image.raster.sample_bytes = sizeof(float);
  return image;
}

}  // namespace

ImageReader::ImageReader(const ImageTarget& target)
    : target_(target), max_pixels_(kMaxImagePixels.value()) {}

Raster ImageReader::Read(Bytes file, Buffer& out) {
  const std::unique_ptr<ImageDecoder> decoder = OpenImage(file, max_pixels_);
  const Orientation orientation =
      target_.exif_transpose ? OrientationOf(decoder->exif()) : Orientation{};
  const Raster result = ResultFor(orientation.Apply(decoder->size()));
  if (orientation.upright()) {
    ReadAtSize(file, *decoder, result.size(), out);
    return result;
  }
  const ImageSize stored = orientation.Apply(result.size());
  before_orienting_.Resize(0);
  ReadAtSize(file, *decoder, stored, before_orienting_);
  const Raster raster{stored.height, stored.width, result.channels, result.sample_bytes};
  Orient({raster, before_orienting_.data()}, orientation, out.Extend(result.bytes()));
  return result;
}

Raster ImageReader::ResultFor(ImageSize size) const {
  Raster result = target_.raster;
  if (result.height == 0) result.height = size.height;
  if (result.width == 0) result.width = size.width;
  if (!target_.resize && result.size() != size) {
    throw BadData(Kind::kSchema,
                  fmt::format("an image is {}x{}, not {}x{}; give the feature resize=(height, "
                              "width) to bring all to one size",
                              size.height, size.width, SideName(target_.raster.height),
                              SideName(target_.raster.width)));
  }
  return result;
}

void ImageReader::ReadAtSize(Bytes file, ImageDecoder& decoder, ImageSize size, Buffer& out) {
  const ImageSize original = decoder.size();
  const Raster result{size.height, size.width, target_.raster.channels,
                      target_.raster.sample_bytes};
  const DecodeRequest request{
      .channels = result.channels,
      .sample_bytes = result.sample_bytes,
      .max_shrink = std::min(original.height / size.height, original.width / size.width)};
  const auto decode = [&](Buffer& to) {
    return result.sample_bytes == sizeof(float) ? DecodeFloats(file, decoder, to)
                                                : DecodePixels(decoder, request, to);
  };
  if (original == size) {
    decode(out);
    return;
  }
  before_resizing_.Resize(0);
  const DecodedImage image = decode(before_resizing_);
  if (image.raster == result) {
    out.Append(before_resizing_.bytes());
    return;
  }
  // The last row and column of a shrunk image may lie partly outside the picture.
  const Interval rows{0, static_cast<double>(original.height) / image.shrink};
  const Interval columns{0, static_cast<double>(original.width) / image.shrink};
  resizer_.Resize({image.raster, before_resizing_.data()}, rows, columns, size,
                  out.Extend(result.bytes()));
}

}  // namespace recordmill
