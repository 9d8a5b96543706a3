// jpeglib.h needs FILE and size_t declared first.
#include <cstdio>
// Then the library itself,
#include <jpeglib.h>
// and its message codes.
#include <jerror.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <string_view>

#include "base/buffer.h"
#include "base/fail.h"
#include "images/codec.h"

namespace recordmill {
namespace {

// Each scan costs a pass over the image and may take only a few bytes. Encoders write about ten.
constexpr int kMaxScans = 256;

/// Colour is interpolated between neighbours, so the pixels at the edge of a partial decode differ
/// from those of a whole one. This many more are decoded on either side.
constexpr int64_t kMargin = 2;

// Only halvings: libjpeg-turbo's other ratios have no vector code, and lose to a full decode.
int ChooseShrink(int64_t max_shrink) {
  int shrink = 8;
  while (shrink > 1 && shrink > max_shrink) shrink /= 2;
  return shrink;
}

// CMYK values are stored inverted, as Adobe's programs write them.
void CmykToRgb(const uint8_t* cmyk, size_t pixels, uint8_t* out) {
  for (size_t i = 0; i < pixels; ++i, cmyk += 4, out += 3) {
    for (int c = 0; c < 3; ++c) out[c] = static_cast<uint8_t>((cmyk[c] * cmyk[3] + 127) / 255);
  }
}

/// Each file gets a new libjpeg object: a reused one would lend its tables to a file that lacks its
/// own.
class JpegDecoder final : public ImageDecoder {
 public:
  explicit JpegDecoder(Bytes file) : file_(file) {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = Abandon;
    errors_.emit_message = OnMessage;
    progress_.progress_monitor = OnProgress;
  }
  ~JpegDecoder() override { jpeg_destroy_decompress(&info_); }

  void ReadHeader() {
    Run([&] {
      jpeg_create_decompress(&info_);
      info_.progress = &progress_;
      jpeg_mem_src(&info_, file_.data(), file_.size());
      jpeg_save_markers(&info_, JPEG_APP0 + 1, 0xFFFF);
      jpeg_read_header(&info_, TRUE);
    });
  }

  ImageSize size() const override { return {info_.image_height, info_.image_width}; }

  Bytes exif() const override {
    for (auto* marker = info_.marker_list; marker != nullptr; marker = marker->next) {
      // XMP uses the same marker.
      const Bytes data(marker->data, marker->data_length);
      if (AsText(data).starts_with("Exif")) return data;
    }
    return {};
  }

  DecodedImage Decode(const DecodeRequest& request, Buffer& out) override {
    const bool cmyk = info_.jpeg_color_space == JCS_CMYK || info_.jpeg_color_space == JCS_YCCK;
    if (!cmyk) {
      info_.out_color_space = request.channels <= 2   ? JCS_GRAYSCALE
                              : request.channels == 3 ? JCS_EXT_RGB
                                                      : JCS_EXT_RGBA;
    }
    const int shrink = ChooseShrink(request.max_shrink);
    info_.scale_denom = shrink;
    Region part;
    Run([&] {
      jpeg_start_decompress(&info_);
      part = {0, 0, info_.output_width, info_.output_height};
      // A file without its end marker may be cut short. It is decoded to the end, so that it fails
      // whichever region is asked for.
      if (request.region && AsText(file_).ends_with("\xFF\xD9")) {
        part = SeekTo(*request.region, shrink);
      }
    });

    const Raster raster{part.height, part.width, cmyk ? 3 : info_.output_components, 1};
    uint8_t* const pixels = out.Extend(raster.bytes());
    if (cmyk) {
      Buffer four_channels(part.height * part.width * 4);
      Run([&] { ReadRows(part.height, four_channels.data()); });
      CmykToRgb(four_channels.data(), part.height * part.width, pixels);
    } else {
      Run([&] { ReadRows(part.height, pixels); });
    }
    return {raster, shrink, part.left, part.top};
  }

 private:
  /// Narrows the output to the columns around `region`, and skips the rows above it. The bits of
  /// those are still parsed, but nothing is transformed. Returns what is left to read, in decoded
  /// pixels.
  Region SeekTo(const Region& region, int shrink) {
    const int64_t margin = kMargin * info_.max_h_samp_factor;
    const int64_t right = CeilDiv<int64_t>(region.left + region.width, shrink) + margin;
    JDIMENSION left = std::max<int64_t>(region.left / shrink - margin, 0);
    JDIMENSION width = std::min<int64_t>(right, info_.output_width) - left;
    jpeg_crop_scanline(&info_, &left, &width);  // Moves `left` back to the start of a block.

    const int64_t top = region.top / shrink;
    const int64_t bottom = CeilDiv<int64_t>(region.top + region.height, shrink);
    if (top > 0) jpeg_skip_scanlines(&info_, top);
    return {left, top, width, bottom - top};
  }

  void ReadRows(size_t count, uint8_t* out) {
    const size_t stride = static_cast<size_t>(info_.output_width) * info_.output_components;
    std::array<JSAMPROW, 16> rows{};
    for (size_t done = 0; done < count;) {
      const size_t wanted = std::min(rows.size(), count - done);
      for (size_t i = 0; i < wanted; ++i) rows[i] = out + (done + i) * stride;
      done += jpeg_read_scanlines(&info_, rows.data(), wanted);
    }
  }

  /// libjpeg fails by a jump out of `calls`, which therefore holds nothing with a destructor.
  template <typename Calls>
  void Run(const Calls& calls) {
    if (setjmp(escape_) != 0) Corrupt("a JPEG image cannot be decoded: {}", cause_.data());
    calls();
  }

  static JpegDecoder& Of(j_common_ptr info) {
    return *static_cast<JpegDecoder*>(info->client_data);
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
    JpegDecoder& self = Of(info);
    if (self.info_.input_scan_number <= kMaxScans) return;
    std::snprintf(self.cause_.data(), self.cause_.size(), "it has more than %d scans", kMaxScans);
    std::longjmp(self.escape_, 1);
  }

  Bytes file_;
  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf escape_{};
  std::array<char, JMSG_LENGTH_MAX> cause_{};
};

}  // namespace

std::unique_ptr<ImageDecoder> OpenJpeg(Bytes file) {
  auto decoder = std::make_unique<JpegDecoder>(file);
  decoder->ReadHeader();
  return decoder;
}

}  // namespace recordmill
