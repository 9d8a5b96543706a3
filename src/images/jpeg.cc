// jpeglib.h needs FILE and size_t declared first.
#include <cstdio>
// Then the library itself,
#include <jpeglib.h>
// and its message codes.
#include <jerror.h>

#include <algorithm>
#include <array>
#include <csetjmp>

#include "base/buffer.h"
#include "base/fail.h"
#include "images/codec.h"

namespace recordmill {
namespace {

// Each scan costs a pass over the image and may take only a few bytes. Encoders write about ten.
constexpr int kMaxScans = 256;

/// A decompressor for one file: a reused one would lend its tables to a file that lacks its own.
class Decompressor {
 public:
  Decompressor() {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = Abandon;
    errors_.emit_message = OnMessage;
    progress_.progress_monitor = OnProgress;
  }
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor() { jpeg_destroy_decompress(&info_); }

  jpeg_decompress_struct& Open(Bytes file) {
    Run([&] {
      jpeg_create_decompress(&info_);
      info_.progress = &progress_;
      jpeg_mem_src(&info_, file.data(), file.size());
      jpeg_read_header(&info_, TRUE);
    });
    return info_;
  }

  /// libjpeg fails by a jump out of `calls`, which therefore holds nothing with a destructor.
  template <typename Calls>
  void Run(const Calls& calls) {
    if (setjmp(escape_) != 0) Corrupt("a JPEG image cannot be decoded: {}", cause_.data());
    calls();
  }

 private:
  static Decompressor& Of(j_common_ptr info) {
    return *static_cast<Decompressor*>(info->client_data);
  }

  [[noreturn]] static void Abandon(j_common_ptr info) {
    info->err->format_message(info, Of(info).cause_.data());
    std::longjmp(Of(info).escape_, 1);
  }

  // After most warnings libjpeg goes on with invented pixels. These four are quirks of cameras
  // and editors that leave the picture whole.
  static void OnMessage(j_common_ptr info, int level) {
    const int code = info->err->msg_code;
    const bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                          code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !harmless) Abandon(info);
  }

  static void OnProgress(j_common_ptr info) {
    Decompressor& self = Of(info);
    if (self.info_.input_scan_number <= kMaxScans) return;
    std::snprintf(self.cause_.data(), self.cause_.size(), "it has more than %d scans", kMaxScans);
    std::longjmp(self.escape_, 1);
  }

  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf escape_{};
  std::array<char, JMSG_LENGTH_MAX> cause_{};
};

// Only halvings: libjpeg-turbo's other ratios have no vector code, and lose to a full decode.
int ChooseShrink(const ImageHeader& header, const Raster& wish) {
  if (wish.height == 0) return 1;
  int shrink = 8;
  while (shrink > 1 &&
         (header.height < wish.height * shrink || header.width < wish.width * shrink)) {
    shrink /= 2;
  }
  return shrink;
}

void ReadRows(jpeg_decompress_struct& info, uint8_t* out, size_t stride) {
  std::array<JSAMPROW, 16> rows{};
  while (info.output_scanline < info.output_height) {
    const size_t count = std::min<size_t>(rows.size(), info.output_height - info.output_scanline);
    for (size_t i = 0; i < count; ++i) rows[i] = out + (info.output_scanline + i) * stride;
    jpeg_read_scanlines(&info, rows.data(), count);
  }
}

// Inks are stored inverted, as Adobe's programs write them.
void InksToRgb(const uint8_t* inks, size_t pixels, uint8_t* out) {
  for (size_t i = 0; i < pixels; ++i, inks += 4, out += 3) {
    for (int c = 0; c < 3; ++c) out[c] = static_cast<uint8_t>((inks[c] * inks[3] + 127) / 255);
  }
}

}  // namespace

void DecodeJpeg(Bytes file, const Raster& wish, const PlaceImage& place) {
  Decompressor decompressor;
  jpeg_decompress_struct& info = decompressor.Open(file);

  const bool inks = info.jpeg_color_space == JCS_CMYK || info.jpeg_color_space == JCS_YCCK;
  if (!inks) {
    info.out_color_space = wish.channels <= 2   ? JCS_GRAYSCALE
                           : wish.channels == 3 ? JCS_EXT_RGB
                                                : JCS_EXT_RGBA;
  }
  ImageHeader header{info.image_height, info.image_width};
  header.shrink = ChooseShrink(header, wish);
  info.scale_denom = header.shrink;
  decompressor.Run([&] { jpeg_calc_output_dimensions(&info); });
  header.raster = {info.output_height, info.output_width, inks ? 3 : info.output_components, 1};

  uint8_t* out = place(header);
  const size_t stride = static_cast<size_t>(info.output_width) * info.output_components;
  Buffer plates;
  if (inks) plates.Resize(stride * info.output_height);
  decompressor.Run([&] {
    jpeg_start_decompress(&info);
    ReadRows(info, inks ? plates.data() : out, stride);
  });
  if (inks) InksToRgb(plates.data(), plates.size() / 4, out);
}

}  // namespace recordmill
