#include <webp/decode.h>
#include <webp/demux.h>

#include <cstring>

#include "base/fail.h"
#include "images/codec.h"

namespace recordmill {
namespace {

[[noreturn]] void Refuse() {
  Corrupt("a WebP image cannot be decoded: it is damaged or cut short");
}

class WebpDecoder final : public ImageDecoder {
 public:
  explicit WebpDecoder(Bytes file) {
    const WebPData data{file.data(), file.size()};
    container_.reset(WebPDemux(&data));
    if (!container_) Refuse();
  }

  ImageSize size() const override {
    return {WebPDemuxGetI(container_.get(), WEBP_FF_CANVAS_HEIGHT),
            WebPDemuxGetI(container_.get(), WEBP_FF_CANVAS_WIDTH)};
  }

  // Iterators only point into the file, so what they give outlasts them.
  Bytes exif() const override {
    WebPChunkIterator found;
    if (WebPDemuxGetChunk(container_.get(), "EXIF", 1, &found) == 0) return {};
    const Bytes data(found.chunk.bytes, found.chunk.size);
    WebPDemuxReleaseChunkIterator(&found);
    return data;
  }

  DecodedImage Decode(const DecodeRequest& request, Buffer& out) override {
    WebPIterator frame;
    if (WebPDemuxGetFrame(container_.get(), 1, &frame) == 0) Refuse();
    const Region region{frame.x_offset, frame.y_offset, frame.width, frame.height};
    const WebPData data = frame.fragment;
    WebPDemuxReleaseIterator(&frame);

    const bool alpha = request.channels % 2 == 0;
    const Raster raster{size().height, size().width, alpha ? 4 : 3, 1};
    if (region.left + region.width > raster.width || region.top + region.height > raster.height) {
      Refuse();
    }
    uint8_t* const canvas = out.Extend(raster.bytes());
    // The first frame of an animation may cover only a part of the canvas. The rest is transparent.
    if (ImageSize{region.height, region.width} != raster.size()) {
      std::memset(canvas, 0, raster.bytes());
    }
    const size_t offset = region.top * raster.row_bytes() + region.left * raster.pixel_bytes();
    const auto decode = alpha ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
    int width = 0;
    int height = 0;
    // An animation declares each frame's size twice. Pixels would stay unwritten if those differed.
    const bool as_declared = WebPGetInfo(data.bytes, data.size, &width, &height) != 0 &&
                             width == region.width && height == region.height;
    if (!as_declared || decode(data.bytes, data.size, canvas + offset, raster.bytes() - offset,
                               static_cast<int>(raster.row_bytes())) == nullptr) {
      Refuse();
    }
    return {raster};
  }

 private:
  std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> container_{nullptr, WebPDemuxDelete};
};

}  // namespace

std::unique_ptr<ImageDecoder> OpenWebp(Bytes file) { return std::make_unique<WebpDecoder>(file); }

}  // namespace recordmill
