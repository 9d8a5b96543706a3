#include "images/image.h"

#include <string_view>

#include "base/fail.h"
#include "base/limits.h"
#include "columns/types.h"

namespace recordmill {
namespace {

void Decode(Bytes file, const Raster& wish, const PlaceImage& place) {
  const std::string_view format = ImageFormatOf(file);
  if (format == "JPEG") return DecodeJpeg(file, wish, place);
  if (format == "PNG") return DecodePng(file, wish, place);
  if (file.empty()) Corrupt("an image is empty");
  Corrupt("an image is neither JPEG nor PNG: it starts with '{}'",
          Printable(AsText(file).substr(0, 12)));
}

/// Gives pixels the channels and depth of `to`, which is at least as deep. Colour turns grey by
/// the weights of ITU-R BT.601.
void Recast(const Raster& from, const uint8_t* in, const Raster& to, uint8_t* out) {
  const uint32_t widen = from.sample_bytes < to.sample_bytes ? 257 : 1;
  const auto next = [&] {
    const uint32_t sample = from.sample_bytes == 1 ? *in : Load<uint16_t>(in);
    in += from.sample_bytes;
    return sample * widen;
  };
  const auto put = [&](uint32_t sample) {
    *out++ = static_cast<uint8_t>(sample);
    if (to.sample_bytes == 2) *out++ = static_cast<uint8_t>(sample >> 8);
  };
  for (int64_t i = 0; i < from.height * from.width; ++i) {
    const uint32_t red = next();
    const uint32_t green = from.channels >= 3 ? next() : red;
    const uint32_t blue = from.channels >= 3 ? next() : red;
    const uint32_t alpha = from.channels % 2 == 0 ? next() : 0xFFFF;
    if (to.channels >= 3) {
      for (const uint32_t sample : {red, green, blue}) put(sample);
    } else {
      put((red * 19595 + green * 38470 + blue * 7471 + 0x8000) >> 16);
    }
    if (to.channels % 2 == 0) put(alpha);
  }
}

std::string SideName(int64_t side) { return side == 0 ? "?" : std::to_string(side); }

}  // namespace

ImageReader::ImageReader(const ImageTarget& target)
    : target_(target), max_pixels_(kMaxImagePixels.value()) {}

Raster ImageReader::Admit(const ImageHeader& header) const {
  const auto pixels = static_cast<uint64_t>(header.height * header.width);
  if (pixels > max_pixels_) {
    kMaxImagePixels.Refuse(fmt::format("a {}x{} image's pixel count", header.height, header.width),
                           pixels);
  }
  Raster result = target_.raster;
  if (result.height == 0) result.height = header.height;
  if (result.width == 0) result.width = header.width;
  if (!target_.resize && (result.height != header.height || result.width != header.width)) {
    throw BadData(Kind::kSchema,
                  fmt::format("an image is {}x{}, not {}x{}; give the feature resize=(height, "
                              "width) to bring all to one size",
                              header.height, header.width, SideName(target_.raster.height),
                              SideName(target_.raster.width)));
  }
  return result;
}

Raster ImageReader::Read(Bytes file, Buffer& out) {
  const bool floats = target_.raster.sample_bytes == sizeof(float);
  Raster wish = target_.raster;
  if (floats) wish = {0, 0, 4, 1};
  if (!target_.resize) wish.height = wish.width = 0;

  ImageHeader header;
  Raster result;
  Decode(file, wish, [&](const ImageHeader& found) {
    result = Admit(found);
    header = found;
    if (floats) {
      if (found.raster.channels != 4 || ImageFormatOf(file) != "PNG") {
        throw BadData(Kind::kSchema, "a float32 image is not stored as a PNG of four channels");
      }
      header.raster = {found.height, found.width, 1, sizeof(float)};
    }
    if (header.raster == result) return out.Extend(result.bytes());
    decoded_.Resize(header.raster.bytes());
    return decoded_.data();
  });
  if (header.raster == result) return result;

  uint8_t* to = out.Extend(result.bytes());
  const uint8_t* pixels = decoded_.data();
  const Raster recast{header.raster.height, header.raster.width, result.channels,
                      result.sample_bytes};
  if (recast == result) {
    Recast(header.raster, pixels, result, to);
    return result;
  }
  if (recast != header.raster) {
    recast_.Resize(recast.bytes());
    Recast(header.raster, pixels, recast, recast_.data());
    header.raster = recast;
    pixels = recast_.data();
  }
  resizer_.Resize(header, pixels, result.height, result.width, to);
  return result;
}

}  // namespace recordmill
