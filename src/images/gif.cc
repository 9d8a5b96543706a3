#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "images/codec.h"

namespace recordmill {
namespace {

using Palette = std::array<std::array<uint8_t, 4>, 256>;  // RGBA by index.

/// The numbers of a frame's rows, in the order in which they are stored.
std::vector<int> RowOrder(int height, bool interlaced) {
  using Passes = std::vector<std::pair<int, int>>;  // The first row and the step of each.
  const Passes passes = interlaced ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}};
  std::vector<int> rows;
  for (const auto& [first, step] : passes) {
    for (int row = first; row < height; row += step) rows.push_back(row);
  }
  return rows;
}

class GifDecoder final : public ImageDecoder {
 public:
  explicit GifDecoder(Bytes file) : rest_(file) {}
  ~GifDecoder() override { DGifCloseFile(gif_, nullptr); }

  /// Reads up to the pixels of the first frame.
  void ReadHeader() {
    int error = 0;
    gif_ = DGifOpen(this, Supply, &error);
    if (gif_ == nullptr) Refuse(error);
    GifRecordType record = UNDEFINED_RECORD_TYPE;
    Check(DGifGetRecordType(gif_, &record));
    while (record == EXTENSION_RECORD_TYPE) {
      ReadExtension();
      Check(DGifGetRecordType(gif_, &record));
    }
    if (record != IMAGE_DESC_RECORD_TYPE) Refuse(D_GIF_ERR_NO_IMAG_DSCR);
    Check(DGifGetImageHeader(gif_));
    if (gif_->Image.Width < 1 || gif_->Image.Height < 1) Refuse(D_GIF_ERR_IMAGE_DEFECT);
  }

  // Some writers declare a canvas that is smaller than the frame. Pillow then widens it too.
  ImageSize size() const override {
    const GifImageDesc& frame = gif_->Image;
    return {std::max(gif_->SHeight, frame.Top + frame.Height),
            std::max(gif_->SWidth, frame.Left + frame.Width)};
  }

  DecodedImage Decode(const DecodeRequest& request, Buffer& out) override {
    const GifImageDesc& frame = gif_->Image;
    Buffer indexes(static_cast<size_t>(frame.Height) * frame.Width);
    for (const int64_t row : RowOrder(frame.Height, frame.Interlace)) {
      Check(DGifGetLine(gif_, indexes.data() + row * frame.Width, frame.Width));
    }

    const Palette palette = ReadPalette();
    const Raster raster{size().height, size().width, request.channels % 2 == 0 ? 4 : 3, 1};
    const uint8_t background = transparent_ == NO_TRANSPARENT_COLOR ? 0 : transparent_;
    uint8_t* pixel = out.Extend(raster.bytes());
    for (int64_t y = -frame.Top; y < raster.height - frame.Top; ++y) {
      for (int64_t x = -frame.Left; x < raster.width - frame.Left; ++x) {
        const bool in_frame = y >= 0 && y < frame.Height && x >= 0 && x < frame.Width;
        const uint8_t index = in_frame ? indexes.data()[y * frame.Width + x] : background;
        // With three channels, the next pixel or the buffer's padding takes the fourth byte.
        std::memcpy(pixel, palette[index].data(), 4);
        pixel += raster.channels;
      }
    }
    return {raster};
  }

 private:
  void ReadExtension() {
    int kind = 0;
    GifByteType* block = nullptr;  // Its first byte is its length.
    Check(DGifGetExtension(gif_, &kind, &block));
    GraphicsControlBlock control;
    if (kind == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
        DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK) {
      transparent_ = control.TransparentColor;
    }
    while (block != nullptr) Check(DGifGetExtensionNext(gif_, &block));
  }

  Palette ReadPalette() const {
    const ColorMapObject* colours = gif_->Image.ColorMap ? gif_->Image.ColorMap : gif_->SColorMap;
    if (colours == nullptr) Refuse(D_GIF_ERR_NO_COLOR_MAP);
    Palette palette;
    for (int index = 0; index < std::ssize(palette); ++index) {
      const GifColorType colour =
          index < colours->ColorCount ? colours->Colors[index] : GifColorType{0, 0, 0};
      const uint8_t alpha = index == transparent_ ? 0 : 255;
      palette[index] = {colour.Red, colour.Green, colour.Blue, alpha};
    }
    return palette;
  }

  static int Supply(GifFileType* gif, GifByteType* out, int wanted) {
    auto& self = *static_cast<GifDecoder*>(gif->UserData);
    const size_t size = std::min<size_t>(wanted, self.rest_.size());
    std::copy_n(self.rest_.data(), size, out);
    self.rest_ = self.rest_.subspan(size);
    self.cut_short_ |= std::cmp_less(size, wanted);
    return static_cast<int>(size);
  }

  void Check(int status) const {
    if (status != GIF_OK) Refuse(gif_->Error);
  }

  [[noreturn]] void Refuse(int error) const {
    const char* const cause = cut_short_ ? "it is cut short" : GifErrorString(error);
    Corrupt("a GIF image cannot be decoded: {}", cause != nullptr ? cause : "it is damaged");
  }

  Bytes rest_;  // What giflib has not read yet.
  bool cut_short_ = false;
  GifFileType* gif_ = nullptr;
  int transparent_ = NO_TRANSPARENT_COLOR;  // An index into the palette.
};

}  // namespace

std::unique_ptr<ImageDecoder> OpenGif(Bytes file) {
  auto decoder = std::make_unique<GifDecoder>(file);
  decoder->ReadHeader();
  return decoder;
}

}  // namespace recordmill
