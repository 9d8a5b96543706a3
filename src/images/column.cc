#include "images/column.h"

#include <arrow/util/key_value_metadata.h>

#include <unordered_map>

#include "base/fail.h"
#include "base/limits.h"
#include "columns/cast.h"
#include "images/image.h"
#include "images/image_files.h"

namespace recordmill {
namespace {

constexpr const char* kImageKey = "image";

/// The most that is reserved for a batch by the size of its first image.
constexpr uint64_t kMostReserved = kGiB;

struct PixelFormat {
  TypePtr sample = arrow::uint8();
  int64_t channels = 3;

  std::string Name() const { return fmt::format("{}[{}]", TypeName(sample), channels); }
};

PixelFormat PixelFormatOf(const arrow::Field& field) {
  const int at = field.metadata() ? field.metadata()->FindKey(kImageKey) : -1;
  if (at < 0) return {};
  for (const TypePtr& sample : {arrow::uint8(), arrow::uint16(), arrow::float32()}) {
    for (int64_t channels = 1; channels <= 4; ++channels) {
      PixelFormat format{sample, channels};
      if (format.Name() == field.metadata()->value(at)) return format;
    }
  }
  return {};
}

[[noreturn]] void Refuse(const std::string& cause) { throw BadData(Kind::kInvalidArgument, cause); }

/// Decodes each file to the end of `pixels`. Windows of steps ask for the same frame again and
/// again, and so do cameras that were switched off: a repeat is copied.
std::vector<Raster> DecodeAll(const Nested& column, const ImageTarget& target, Buffer& pixels) {
  const ImageFiles files(column.values);
  ImageReader reader(target);
  std::vector<Raster> rasters;
  std::vector<size_t> starts;                        // Of each image, in `pixels`.
  std::unordered_map<size_t, int64_t> last_of_size;  // The latest file with that many bytes.
  for (int64_t at = 0; at < files.size(); ++at) {
    CheckInterrupt();
    starts.push_back(pixels.size());
    try {
      const Bytes file = files.At(at);
      const auto earlier = last_of_size.find(file.size());
      if (earlier != last_of_size.end() && AsText(files.At(earlier->second)) == AsText(file)) {
        const Raster raster = rasters[earlier->second];
        uint8_t* copy = pixels.Extend(raster.bytes());
        std::memcpy(copy, pixels.data() + starts[earlier->second], raster.bytes());
        rasters.push_back(raster);
      } else {
        rasters.push_back(reader.Read(file, pixels));
      }
      last_of_size[file.size()] = at;
    } catch (const BadData& bad) {
      throw BadRow(column.RowAt(column.axes.size(), at), bad);
    }
    // Only now has an image shown that its size is real.
    if (at == 0) pixels.Reserve(std::min<uint64_t>(pixels.size() * files.size(), kMostReserved));
  }
  return rasters;
}

/// Puts the axes of `shape`, which is height, width and channels, around flat samples.
ArrayPtr WithPixelAxes(ArrayPtr samples, std::span<const Raster> rasters,
                       std::span<const int64_t> shape) {
  Buffer heights;
  Buffer widths;
  int64_t lines = 0;
  int64_t pixels = 0;
  heights.Push(lines);
  widths.Push(pixels);
  for (const Raster& raster : rasters) {
    lines += raster.height;
    heights.Push(lines);
    for (int64_t y = 1; y <= raster.height && shape[1] == Feature::kVarying; ++y) {
      widths.Push(pixels + y * raster.width);
    }
    pixels += raster.height * raster.width;
  }
  const auto wrap = [](int64_t count, int64_t size, Buffer offsets, ArrayPtr items) {
    return size == Feature::kVarying ? ListArray(std::move(offsets), std::move(items))
                                     : FixedListArray(count, size, std::move(items));
  };
  return wrap(std::ssize(rasters), shape[0], std::move(heights),
              wrap(lines, shape[1], std::move(widths),
                   FixedListArray(pixels, shape[2], std::move(samples))));
}

}  // namespace

std::shared_ptr<arrow::Field> WithPixelFormat(const arrow::Field& field, const TypePtr& sample,
                                              int64_t channels) {
  return field.WithMergedMetadata(
      arrow::key_value_metadata({kImageKey}, {PixelFormat{sample, channels}.Name()}));
}

bool HasPixelFormat(const arrow::Field& field) {
  return field.metadata() && field.metadata()->Contains(kImageKey);
}

int ChannelsOf(const arrow::Field& field) {
  return static_cast<int>(PixelFormatOf(field).channels);
}

bool HasFloatImages(const arrow::Field& field) {
  return PixelFormatOf(field).sample->id() == arrow::Type::FLOAT;
}

bool HoldsDecodedImages(const arrow::Field& field) {
  return HasPixelFormat(field) && ShapeOf(field.type()).size() >= kPixelAxes &&
         IsNumber(*ElementType(field.type()));
}

std::shared_ptr<arrow::Field> SettleImages(Feature& feature, const arrow::Field& stored) {
  PixelFormat format = PixelFormatOf(stored);
  if (!feature.dtype) feature.dtype = format.sample;
  if (!IsNumber(*feature.dtype)) Refuse("an image needs a numeric dtype, such as uint8");
  const bool floats = format.sample->id() == arrow::Type::FLOAT;
  const arrow::Type::type wanted = feature.dtype->id();
  if (!floats && (wanted == arrow::Type::UINT8 || wanted == arrow::Type::UINT16)) {
    format.sample = feature.dtype;
  }

  const std::vector<int64_t> lists = ShapeOf(stored.type());
  if (!feature.shape) feature.shape = {Feature::kVarying, Feature::kVarying, format.channels};
  std::vector<int64_t>& shape = *feature.shape;
  if (shape.size() == kPixelAxes) shape.insert(shape.begin(), lists.begin(), lists.end());
  if (shape.size() < lists.size() + kPixelAxes || shape.back() < 1 ||
      shape.back() > (floats ? 1 : 4)) {
    Refuse("an image's shape ends in height, width and 1 to 4 channels, as (None, None, 3) does");
  }
  const std::span<int64_t> size = std::span(shape).last(kPixelAxes).first(2);
  if (feature.resize) std::tie(size[0], size[1]) = *feature.resize;
  if (std::ranges::any_of(
          size, [&](int64_t side) { return side < 1 && (feature.resize || side == 0); })) {
    Refuse("an image's height and width are at least 1");
  }
  if (size[0] > 0 && size[1] > 0 && size[0] <= INT32_MAX && size[1] <= INT32_MAX) {
    kMaxImagePixels.Check("an image's pixel count", size[0] * size[1]);
  }
  return WithPixelFormat(stored, format.sample, shape.back());
}

ArrayPtr DecodeImages(Nested column, const Feature& feature, const arrow::Field& field) {
  const std::span<const int64_t> shape = *feature.shape;
  const std::span<const int64_t> lists = shape.first(shape.size() - kPixelAxes);
  const std::span<const int64_t> image = shape.last(kPixelAxes);
  const TypePtr sample = PixelFormatOf(field).sample;
  const ImageTarget target{{std::max<int64_t>(image[0], 0), std::max<int64_t>(image[1], 0),
                            static_cast<int>(image[2]), sample->byte_width()},
                           feature.resize.has_value(),
                           feature.exif_transpose};
  Buffer pixels;
  const std::vector<Raster> rasters = DecodeAll(column, target, pixels);
  ArrayPtr samples = NumberArray(sample, std::move(pixels));
  try {
    samples = CastValues(samples, feature.dtype);
  } catch (const BadRow& bad) {
    int64_t at = 0;
    for (size_t left = bad.row * sample->byte_width(); left >= rasters[at].bytes(); ++at) {
      left -= rasters[at].bytes();
    }
    throw BadRow(column.RowAt(column.axes.size(), at), bad);
  }
  column.values = WithPixelAxes(std::move(samples), rasters, image);
  return column.Build(lists, column.axes.size());
}

}  // namespace recordmill
