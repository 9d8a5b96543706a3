// jpeglib.h needs FILE and size_t declared first.
#include <cstdio>
// Then the library itself,
#include <jpeglib.h>
// and its message codes.
#include <jerror.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <map>
#include <optional>
#include <string_view>

#include "base/buffer.h"
#include "base/fail.h"
#include "images/codec.h"
#include "images/jpeg_scan.h"

/// The first members of libjpeg's entropy decoder, which have not changed since libjpeg 6b. The
/// whole is declared in jpegint.h, which most distributions of the library leave out.
struct jpeg_entropy_decoder {  // NOLINT(readability-identifier-naming): the name is libjpeg's.
  void (*start_pass)(j_decompress_ptr info);
  boolean (*decode_mcu)(j_decompress_ptr info, JBLOCKROW* blocks);
};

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

/// Stands in for libjpeg's Huffman decoder, with a JpegScan. libjpeg does all the rest, so the
/// pixels are the same. Its hook is `decode_mcu`. A libjpeg that stopped calling that would decode
/// by itself, and only be slower.
class ScanReader {
 public:
  /// Whether the file has one plain Huffman scan, of which libjpeg has read nothing so far.
  static bool Suits(jpeg_decompress_struct& info) {
    return jpeg_has_multiple_scans(&info) == FALSE && info.arith_code == FALSE &&
           info.restart_interval == 0 && info.Ss == 0 && info.Se == DCTSIZE2 - 1;
  }

  /// Only the blocks in the columns of `part`, which is in decoded pixels, get coefficients.
  ScanReader(const jpeg_decompress_struct& info, const Region& part, int shrink)
      : scan_({info.src->next_input_byte, info.src->bytes_in_buffer}) {
    for (int i = 0; i < info.comps_in_scan; ++i) {
      components_[i].dc = Prepare(info.dc_huff_tbl_ptrs[info.cur_comp_info[i]->dc_tbl_no]);
      components_[i].ac = Prepare(info.ac_huff_tbl_ptrs[info.cur_comp_info[i]->ac_tbl_no]);
    }
    const int blocks_across = info.comps_in_scan == 1 ? 1 : info.max_h_samp_factor;
    const int64_t mcu_width = blocks_across * DCTSIZE / shrink;
    first_column_ = part.left / mcu_width;
    end_column_ = CeilDiv(part.left + part.width, mcu_width);
  }

  /// Reads one MCU, which is the blocks of all components for one tile. `blocks` is null in the
  /// rows that libjpeg skips.
  void ReadMcu(const jpeg_decompress_struct& info, JBLOCKROW* blocks) {
    const bool needed = blocks != nullptr && column_ >= first_column_ && column_ < end_column_;
    for (int i = 0; i < info.blocks_in_MCU; ++i) {
      scan_.ReadBlock(components_[info.MCU_membership[i]], needed ? *blocks[i] : nullptr);
    }
    if (++column_ == info.MCUs_per_row) column_ = 0;
  }

  bool failed() const { return scan_.failed(); }

 private:
  const JpegHuffmanTable* Prepare(const JHUFF_TBL* table) {
    const auto counts = std::span(table->bits).subspan<1>();
    return &tables_.try_emplace(table, counts, table->huffval).first->second;
  }

  JpegScan scan_;
  std::map<const JHUFF_TBL*, JpegHuffmanTable> tables_;  // Components may share one.
  std::array<JpegScan::Component, MAX_COMPS_IN_SCAN> components_{};
  // These count MCUs within a row.
  int64_t first_column_;
  int64_t end_column_;
  int64_t column_ = 0;
};

/// Each file gets a new libjpeg object: a reused one would lend its tables to a file that lacks its
/// own.
class JpegDecoder final : public ImageDecoder {
 public:
  JpegDecoder(Bytes file, bool own_huffman) : file_(file), own_huffman_(own_huffman) {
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
    bool suits = false;
    Run([&] {
      jpeg_start_decompress(&info_);
      part = {0, 0, info_.output_width, info_.output_height};
      // A file without its end marker may be cut short. It is decoded to the end, so that it fails
      // whichever region is asked for.
      if (request.region && AsText(file_).ends_with("\xFF\xD9")) {
        part = NarrowTo(*request.region, shrink);
      }
      suits = ScanReader::Suits(info_);
    });
    if (own_huffman_ && suits) {
      scan_reader_.emplace(info_, part, shrink);
      info_.entropy->decode_mcu = ReadMcu;
    }
    // The bits of the rows above are still parsed, but nothing is transformed.
    if (part.top > 0) Run([&] { jpeg_skip_scanlines(&info_, part.top); });

    const Raster raster{part.height, part.width, cmyk ? 3 : info_.output_components, 1};
    uint8_t* const pixels = out.Extend(raster.bytes());
    if (cmyk) {
      Buffer four_channels(part.height * part.width * 4);
      Run([&] { ReadRows(part.height, four_channels.data()); });
      CmykToRgb(four_channels.data(), part.height * part.width, pixels);
    } else {
      Run([&] { ReadRows(part.height, pixels); });
    }
    if (scan_reader_ && scan_reader_->failed()) {
      // libjpeg knows which oddities do no harm, and names the others.
      out.Resize(out.size() - raster.bytes());
      return OpenJpeg(file_, false)->Decode(request, out);
    }
    return {raster, shrink, part.left, part.top};
  }

 private:
  /// Narrows the output to the columns around `region`. Returns the part to read, in decoded
  /// pixels.
  Region NarrowTo(const Region& region, int shrink) {
    const int64_t margin = kMargin * info_.max_h_samp_factor;
    const int64_t right = CeilDiv<int64_t>(region.left + region.width, shrink) + margin;
    JDIMENSION left = std::max<int64_t>(region.left / shrink - margin, 0);
    JDIMENSION width = std::min<int64_t>(right, info_.output_width) - left;
    jpeg_crop_scanline(&info_, &left, &width);  // Moves `left` back to the start of a block.

    const int64_t top = region.top / shrink;
    const int64_t bottom = CeilDiv<int64_t>(region.top + region.height, shrink);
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

  static boolean ReadMcu(j_decompress_ptr info, JBLOCKROW* blocks) {
    static_cast<JpegDecoder*>(info->client_data)->scan_reader_->ReadMcu(*info, blocks);
    return TRUE;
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
  bool own_huffman_;
  std::optional<ScanReader> scan_reader_;  // Set while it stands in for libjpeg's decoder.
  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf escape_{};
  std::array<char, JMSG_LENGTH_MAX> cause_{};
};

}  // namespace

std::unique_ptr<ImageDecoder> OpenJpeg(Bytes file, bool own_huffman) {
  auto decoder = std::make_unique<JpegDecoder>(file, own_huffman);
  decoder->ReadHeader();
  return decoder;
}

}  // namespace recordmill
