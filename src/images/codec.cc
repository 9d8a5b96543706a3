#include "images/codec.h"

#include <cassert>
#include <string_view>

#include "base/fail.h"

namespace recordmill {
namespace {

std::unique_ptr<ImageDecoder> OpenByContent(Bytes file) {
  const std::string_view text = AsText(file);
  if (text.starts_with("\xFF\xD8\xFF")) return OpenJpeg(file);
  if (text.starts_with("\x89PNG")) return OpenPng(file);
  if (text.starts_with("RIFF") && text.size() >= 12 && text.substr(8, 4) == "WEBP") {
    return OpenWebp(file);
  }
  if (text.starts_with("GIF8")) return OpenGif(file);
  if (text.starts_with("BM")) return OpenBmp(file);
  if (file.empty()) Corrupt("an image is empty");
  Corrupt("an image is not a JPEG, PNG, WebP, GIF or BMP file: it starts with '{}'",
          Printable(text.substr(0, 12)));
}

/// Gives pixels the channels and depth of `to`, which is at least as deep. Colour turns grey by
/// the weights of ITU-R BT.601.
void ConvertPixels(const Raster& from, const uint8_t* in, const Raster& to, uint8_t* out) {
  assert(from.sample_bytes <= to.sample_bytes);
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

}  // namespace

std::unique_ptr<ImageDecoder> OpenImage(Bytes file, uint64_t max_pixels) {
  std::unique_ptr<ImageDecoder> decoder = OpenByContent(file);
  const auto [height, width] = decoder->size();
  assert(height >= 1 && width >= 1);
  const auto pixels = static_cast<uint64_t>(height * width);
  if (pixels > max_pixels) {
    kMaxImagePixels.Refuse(fmt::format("a {}x{} image's pixel count", height, width), pixels);
  }
  return decoder;
}

DecodedImage DecodePixels(ImageDecoder& decoder, const DecodeRequest& request, Buffer& out) {
  const size_t start = out.size();
  DecodedImage image = decoder.Decode(request, out);
  const Raster wanted{image.raster.height, image.raster.width, request.channels,
                      request.sample_bytes};
  if (image.raster == wanted) return image;

  const Buffer original = Buffer::CopyOf(out.bytes().subspan(start));
  out.Resize(start);
  ConvertPixels(image.raster, original.data(), wanted, out.Extend(wanted.bytes()));
  image.raster = wanted;
  return image;
}

}  // namespace recordmill
