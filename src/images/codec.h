#pragma once

// Image files to pixels. Each file format has a decoder, which wraps that format's library.

#include <memory>
#include <optional>

#include "base/buffer.h"
#include "base/cpu.h"
#include "base/limits.h"
#include "images/raster.h"

namespace recordmill {

/// The pixels of one image, both as its file declares it and after resizing.
inline constexpr Limit kMaxImagePixels{"RECORDMILL_MAX_IMAGE_PIXELS", uint64_t{1} << 27};

/// What a caller needs of an image. `region` and `max_shrink` only permit shortcuts.
struct DecodeRequest {
  int channels = 3;
  int sample_bytes = 1;  ///< 1 or 2.
  /// The part that is needed, in the file's pixels. Unset: the whole image.
  std::optional<Region> region{};
  /// The image may be decoded smaller, by up to this factor on each axis.
  int64_t max_shrink = 1;
};

/// What a decoder has written. It covers the requested region, and often more.
struct DecodedImage {
  Raster raster;
  /// Each decoded pixel stands for a square of the file's pixels with this side.
  int shrink = 1;
  /// Where the raster starts within the whole image, in decoded pixels.
  int64_t left = 0;
  int64_t top = 0;
};

/// One image file whose header has been read. The file's bytes must outlive it. Its constructor and
/// methods throw BadData for damage, and never make up a pixel. One thread at a time.
class ImageDecoder {
 public:
  ImageDecoder() = default;
  ImageDecoder(const ImageDecoder&) = delete;
  ImageDecoder& operator=(const ImageDecoder&) = delete;
  virtual ~ImageDecoder() = default;

  /// As stored, before any EXIF orientation. Both sides are at least 1.
  virtual ImageSize size() const = 0;
  /// The file's EXIF data, or nothing. It lasts as long as the decoder.
  virtual Bytes exif() const { return {}; }
  /// Appends the pixels to `out`. Call it at most once. The channels and the depth come as near to
  /// the request as the library allows, and are never deeper; DecodePixels() converts the rest.
  virtual DecodedImage Decode(const DecodeRequest& request, Buffer& out) = 0;
};

/// Tells the format by the first bytes, and reads the header. Throws BadData for an unknown format
/// and for an image of more than `max_pixels`, which is kMaxImagePixels.value().
std::unique_ptr<ImageDecoder> OpenImage(Bytes file, uint64_t max_pixels);

/// Calls ImageDecoder::Decode(), and gives the pixels exactly the requested channels and depth.
DecodedImage DecodePixels(ImageDecoder& decoder, const DecodeRequest& request, Buffer& out);

// The decoders that OpenImage() chooses from. Of an animation they give the first frame.
// Without `own_huffman`, JPEG files are left to libjpeg alone; the results are the same.
std::unique_ptr<ImageDecoder> OpenJpeg(Bytes file, bool own_huffman = UseAvx2());
std::unique_ptr<ImageDecoder> OpenPng(Bytes file);
std::unique_ptr<ImageDecoder> OpenWebp(Bytes file);
std::unique_ptr<ImageDecoder> OpenGif(Bytes file);
std::unique_ptr<ImageDecoder> OpenBmp(Bytes file);

}  // namespace recordmill
