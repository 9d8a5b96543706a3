#include <png.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <new>

#include "base/fail.h"
#include "images/codec.h"

namespace recordmill {
namespace {

class PngDecoder final : public ImageDecoder {
 public:
  explicit PngDecoder(Bytes file)
      : file_(file),
        rest_(file),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, Abandon, Ignore)),
        info_(png_create_info_struct(png_)) {}
  ~PngDecoder() override { png_destroy_read_struct(&png_, &info_, nullptr); }

  void ReadHeader() {
    if (info_ == nullptr) throw std::bad_alloc();
    Run([&] {
      png_set_read_fn(png_, this, Supply);
      // Text and colour profiles change no pixel, and may inflate to any size.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_set_crc_action(png_, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
      png_read_info(png_, info_);
    });
  }

  ImageSize size() const override {
    return {png_get_image_height(png_, info_), png_get_image_width(png_, info_)};
  }

  // The chunk may follow the pixels, where libpng would find it only after decoding them.
  Bytes exif() const override {
    constexpr size_t kSignatureBytes = 8;
    constexpr size_t kFramingBytes = 12;  // A chunk's length, name and checksum.
    for (Bytes rest = file_.subspan(kSignatureBytes); rest.size() >= kFramingBytes;) {
      const size_t length = png_get_uint_32(rest.data());
      if (length > rest.size() - kFramingBytes) break;
      if (AsText(rest.subspan(4, 4)) == "eXIf") return rest.subspan(8, length);
      rest = rest.subspan(kFramingBytes + length);
    }
    return {};
  }

  DecodedImage Decode(const DecodeRequest& request, Buffer& out) override {
    Run([&] { ChooseConversions(request); });
    const Raster raster{size().height, size().width, png_get_channels(png_, info_),
                        png_get_bit_depth(png_, info_) / 8};
    uint8_t* const pixels = out.Extend(raster.bytes());
    Run([&] { ReadRows(raster, pixels); });
    return {raster};
  }

 private:
  /// libpng fails by a jump out of `calls`, which therefore holds nothing with a destructor.
  template <typename Calls>
  void Run(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) Corrupt("a PNG image cannot be decoded: {}", cause_.data());
    calls();
  }

  void ChooseConversions(const DecodeRequest& request) {
    png_set_expand(png_);
    if (request.sample_bytes == 1) png_set_strip_16(png_);
    png_set_swap(png_);
    if (request.channels >= 3) png_set_gray_to_rgb(png_);
    if (request.channels % 2 == 1) png_set_strip_alpha(png_);
    passes_ = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
  }

  void ReadRows(const Raster& raster, uint8_t* out) {
    for (int pass = 0; pass < passes_; ++pass) {
      for (int64_t y = 0; y < raster.height; ++y) {
        png_read_row(png_, out + y * raster.row_bytes(), nullptr);
      }
    }
  }

  static void Supply(png_structp png, png_bytep out, size_t size) {
    Bytes& rest = static_cast<PngDecoder*>(png_get_io_ptr(png))->rest_;
    if (size > rest.size()) png_error(png, "it is cut short");
    std::memcpy(out, rest.data(), size);
    rest = rest.subspan(size);
  }

  [[noreturn]] static void Abandon(png_structp png, png_const_charp message) {
    auto& cause = static_cast<PngDecoder*>(png_get_error_ptr(png))->cause_;
    std::snprintf(cause.data(), cause.size(), "%s", message);
    png_longjmp(png, 1);
  }

  static void Ignore(png_structp /*png*/, png_const_charp /*message*/) {}

  std::array<char, 200> cause_{};
  Bytes file_;
  Bytes rest_;  // What libpng has not read yet.
  png_structp png_;
  png_infop info_;
  int passes_ = 1;
};

}  // namespace

std::unique_ptr<ImageDecoder> OpenPng(Bytes file) {
  auto decoder = std::make_unique<PngDecoder>(file);
  decoder->ReadHeader();
  return decoder;
}

}  // namespace recordmill
