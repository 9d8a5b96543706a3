#include "formats/mds/values.h"

#include <fmt/format.h>

#include "base/parse_number.h"

namespace recordmill::mds {
namespace {

/// The type byte is the width in bits, plus 0 for unsigned, 1 for signed or 2 for float.
const TypePtr& TypeOfCode(uint8_t code) {
  switch (code) {
    case 8:
      return arrow::uint8();
    case 8 + 1:
      return arrow::int8();
    case 16:
      return arrow::uint16();
    case 16 + 1:
      return arrow::int16();
    case 16 + 2:
      return arrow::float16();
    case 32:
      return arrow::uint32();
    case 32 + 1:
      return arrow::int32();
    case 32 + 2:
      return arrow::float32();
    case 64:
      return arrow::uint64();
    case 64 + 1:
      return arrow::int64();
    case 64 + 2:
      return arrow::float64();
    default:
      Corrupt("an ndarray has the unknown type code {}", code);
  }
}

/// One of Pillow's modes, as `Image.tobytes()` lays it out.
struct PixelMode {
  std::string_view name;
  int channels;
  const TypePtr& (*sample)() = arrow::uint8;
};

constexpr PixelMode kPixelModes[] = {
    {"RGB", 3},
    {"L", 1},
    {"RGBA", 4},
    {"1", 1},
    {"P", 1},
    {"LA", 2},
    {"La", 2},
    {"PA", 2},
    {"YCbCr", 3},
    {"LAB", 3},
    {"HSV", 3},
    {"RGBa", 4},
    {"RGBX", 4},
    {"CMYK", 4},
    {"I", 1, arrow::int32},
    {"F", 1, arrow::float32},
    {"I;16", 1, arrow::uint16},
    {"I;16L", 1, arrow::uint16},
    {"I;16N", 1, arrow::uint16},
    {"I;16B", 1, arrow::uint16},
};

/// An empty array takes no bytes, however many empty lists its other axes call for.
void BoundEmptyArray(std::span<const int64_t> shape) {
  constexpr double kMostEmptyLists = 1024;
  double lists = 1;
  for (const int64_t axis : shape) lists *= static_cast<double>(std::max<int64_t>(axis, 1));
  if (lists > kMostEmptyLists) Corrupt("an empty array has the shape ({})", fmt::join(shape, ", "));
}

}  // namespace

const arrays::ArrayView& ArrayReader::Read(const Encoding& encoding, Bytes item) {
  if (encoding.kind == Encoding::Kind::kPixels) {
    ReadPixels(item);
  } else {
    ReadArray(encoding.element, item);
  }
  if (array_.values.empty()) BoundEmptyArray(array_.shape);
  if (arrays::ArrayBytes(*array_.type, array_.shape) != array_.values.size()) {
    Corrupt("an array of {} with the shape ({}) has {} bytes", TypeName(array_.type),
            fmt::join(array_.shape, ", "), array_.values.size());
  }
  return array_;
}

void ArrayReader::ReadArray(const TypePtr& declared_type, Bytes item) {
  ByteReader in(item);
  array_.type = declared_type ? declared_type : TypeOfCode(in.Fixed<uint8_t>());
  // The shape byte is 4 * rank + k, where each axis takes 2^k bytes.
  const auto shape_byte = in.Fixed<uint8_t>();
  const size_t axis_bytes = size_t{1} << (shape_byte % 4);
  array_.shape.resize(shape_byte / 4);
  for (int64_t& axis : array_.shape) {
    axis = 0;
    std::memcpy(&axis, in.Take(axis_bytes).data(), axis_bytes);
    if (axis < 0) Corrupt("an ndarray has an axis of 2^63 or more");
  }
  array_.big_endian = false;
  array_.values = in.rest();
}

void ArrayReader::ReadPixels(Bytes item) {
  ByteReader in(item);
  const int64_t width = in.Fixed<uint32_t>();
  const int64_t height = in.Fixed<uint32_t>();
  const std::string_view name = AsText(in.Take(in.Fixed<uint32_t>()));
  const PixelMode* const mode = std::ranges::find(kPixelModes, name, &PixelMode::name);
  if (mode == std::end(kPixelModes)) Corrupt("an image has the unknown mode '{:.20}'", name);
  array_.type = mode->sample();
  array_.shape = {height, width, mode->channels};
  array_.big_endian = name == "I;16B";
  array_.values = in.rest();
  if (name == "1") UnpackBits(in.rest(), height, width);
}

/// Each line is padded to whole bytes, and its first pixel is the highest bit. White becomes 255.
void ArrayReader::UnpackBits(Bytes packed, int64_t height, int64_t width) {
  const int64_t line_bytes = CeilDiv<int64_t>(width, 8);
  if (line_bytes * height != std::ssize(packed)) {
    Corrupt("a {}x{} image of one bit per pixel has {} bytes", height, width, packed.size());
  }
  unpacked_.Resize(height * width);
  for (int64_t pixel = 0; pixel < height * width; ++pixel) {
    const int64_t x = pixel % width;
    const uint8_t byte = packed[pixel / width * line_bytes + x / 8];
    unpacked_.data()[pixel] = (byte & 0x80 >> x % 8) != 0 ? 255 : 0;
  }
  array_.values = unpacked_.bytes();
}

std::optional<int64_t> ParseIntegerText(Bytes value) {
  // Only what Python's str() writes is accepted, so that the text is valid JSON as well.
  const std::string_view text = AsText(value);
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  const bool padded = digits.size() > 1 && digits[0] == '0';
  if (digits.empty() || padded || digits.find_first_not_of("0123456789") != std::string::npos) {
    Corrupt("'{}' is not an integer", text.substr(0, 40));
  }
  return ParseNumber<int64_t>(text);
}

double ParseFloatText(Bytes value) {
  const std::optional<double> number = ParseNumber<double>(AsText(value));
  if (!number) Corrupt("'{}' is not a number", AsText(value).substr(0, 40));
  return *number;
}

}  // namespace recordmill::mds
