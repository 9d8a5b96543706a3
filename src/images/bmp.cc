#include <algorithm>
#include <cstdlib>

#include "base/fail.h"
#include "images/codec.h"

// Only stb_image's BMP reader is compiled in, and it stays private to this file. It asserts on some
// damaged headers before it refuses them.
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_FAILURE_USERMSG
#define STBI_ASSERT(condition) static_cast<void>(condition)
#include <stb/stb_image.h>

namespace recordmill {
namespace {

/// Feeds stb_image, which takes missing bytes for zeros, and notes whether any were missing.
struct BmpInput {
  Bytes rest;
  bool cut_short = false;

  static int Read(void* input, char* out, int wanted) {
    auto& self = *static_cast<BmpInput*>(input);
    const size_t size = std::min<size_t>(wanted, self.rest.size());
    std::copy_n(self.rest.data(), size, out);
    self.rest = self.rest.subspan(size);
    // stb_image reads ahead, so a short read is normal. It asks again only if it needs more.
    self.cut_short |= size == 0;
    return static_cast<int>(size);
  }

  static void Skip(void* input, int count) {
    auto& self = *static_cast<BmpInput*>(input);
    self.rest = self.rest.subspan(std::min<size_t>(count, self.rest.size()));
  }

  static int AtEnd(void* input) { return static_cast<BmpInput*>(input)->rest.empty() ? 1 : 0; }
};

constexpr stbi_io_callbacks kCallbacks{BmpInput::Read, BmpInput::Skip, BmpInput::AtEnd};

[[noreturn]] void Refuse(std::string_view cause) {
  Corrupt("a BMP image cannot be decoded: {}", cause);
}

/// Whether the header declares run-length encoding, or an embedded JPEG or PNG file.
bool IsCompressed(Bytes file) {
  constexpr size_t kHeaderSizeAt = 14;
  constexpr size_t kCompressionAt = 30;  // In headers of 40 bytes or more.
  if (file.size() < kCompressionAt + 4 || Load<uint32_t>(&file[kHeaderSizeAt]) < 40) return false;
  const auto compression = Load<uint32_t>(&file[kCompressionAt]);
  return compression == 1 || compression == 2 || compression == 4 || compression == 5;
}

class BmpDecoder final : public ImageDecoder {
 public:
  explicit BmpDecoder(Bytes file) : file_(file) {
    if (IsCompressed(file)) {
      throw BadData(Kind::kUnsupported, "a BMP image is compressed; only plain ones are supported");
    }
    BmpInput input{file};
    int width = 0;
    int height = 0;  // Negative if the top row is stored first.
    const bool read = stbi_info_from_callbacks(&kCallbacks, &input, &width, &height, nullptr) != 0;
    if (input.cut_short) Refuse("it is cut short");
    if (!read || width < 1 || height == 0 || height == INT32_MIN) Refuse("its header is damaged");
    size_ = {std::abs(height), width};
    // A pixel takes at least one bit. So a small file cannot ask for much memory or time.
    if (std::cmp_less(file.size() * 8, size_.height * size_.width)) Refuse("it is cut short");
  }

  ImageSize size() const override { return size_; }

  DecodedImage Decode(const DecodeRequest& request, Buffer& out) override {
    const Raster raster{size_.height, size_.width, request.channels % 2 == 0 ? 4 : 3, 1};
    BmpInput input{file_};
    int width = 0;
    int height = 0;
    const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> pixels(
        stbi_load_from_callbacks(&kCallbacks, &input, &width, &height, nullptr, raster.channels),
        stbi_image_free);
    if (input.cut_short) Refuse("it is cut short");
    if (!pixels) Refuse(stbi_failure_reason());
    out.Append({pixels.get(), raster.bytes()});
    return {raster};
  }

 private:
  Bytes file_;
  ImageSize size_;
};

}  // namespace

std::unique_ptr<ImageDecoder> OpenBmp(Bytes file) { return std::make_unique<BmpDecoder>(file); }

}  // namespace recordmill
