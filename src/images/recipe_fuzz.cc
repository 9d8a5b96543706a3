#include <stdexcept>
#include <string>

#include "base/checksum.h"
#include "base/fail.h"
#include "fuzz/harness.h"
#include "images/cropper.h"
#include "images/image.h"

namespace recordmill::fuzz {
namespace {

/// The pixels, or the cause of the error.
std::string DecodeJpeg(Bytes file, bool own_huffman) {
  try {
    Buffer pixels;
    OpenJpeg(file, own_huffman)->Decode({}, pixels);
    return std::string(AsText(pixels.bytes()));
  } catch (const BadData& bad) {
    return bad.what();
  }
}

// One image file of any format, through each crop and then whole, with its EXIF orientation.
const Entry kRecipe("image-recipe", [](std::string_view input) {
  using enum ImageRecipe::Crop;
  const Buffer file = Buffer::CopyOf(AsBytes(input));
  const uint32_t chance = Crc32c(file.bytes());
  const int channels = 1 + static_cast<int>(chance % 4);
  try {
    OpenImage(file.bytes(), kMaxImagePixels.value());
    if (UseAvx2() && DecodeJpeg(file.bytes(), true) != DecodeJpeg(file.bytes(), false)) {
      throw std::logic_error("the two Huffman decoders disagree");
    }
    for (const ImageRecipe::Crop crop : {kRandom, kCenter, kNone}) {
      const ImageRecipe recipe{.size = {3, 5}, .crop = crop, .flip = 0.5, .exif_transpose = true};
      Cropper(recipe, channels).CropFile(file.bytes(), chance);
    }
    Buffer pixels;
    ImageReader({.raster = {.channels = channels, .sample_bytes = 2}, .exif_transpose = true})
        .Read(file.bytes(), pixels);
  } catch (const BadData&) {
    return;
  }
});

}  // namespace
}  // namespace recordmill::fuzz
