#include "images/orientation.h"

#include <array>
#include <cstring>

namespace recordmill {

// EXIF data is a TIFF file: a byte order mark, the number 42, and the offset of the first
// directory. A directory is a count, and then entries of tag, type, count and value.
Orientation OrientationOf(Bytes exif) {
  constexpr uint32_t kOrientationTag = 0x0112;
  constexpr uint32_t kLongType = 4;
  constexpr size_t kEntryBytes = 12;
  constexpr std::array<Orientation, 9> kByValue{{
      {},
      {},
      {.mirror_columns = true},
      {.mirror_columns = true, .mirror_rows = true},
      {.mirror_rows = true},
      {.transpose = true},
      {.mirror_rows = true, .transpose = true},
      {.mirror_columns = true, .mirror_rows = true, .transpose = true},
      {.mirror_columns = true, .transpose = true},
  }};

  // JPEG puts this name and two zero bytes first, and some writers of other formats do so too.
  if (exif.size() >= 6 && AsText(exif).starts_with("Exif")) exif = exif.subspan(6);
  const bool big_endian = AsText(exif).starts_with("MM");
  if (!big_endian && !AsText(exif).starts_with("II")) return {};
  // Gives 0 past the end.
  const auto number_at = [&](size_t offset, size_t size) {
    uint32_t number = 0;
    for (size_t i = 0; i < size && offset + size <= exif.size(); ++i) {
      number = number << 8 | exif[offset + (big_endian ? i : size - 1 - i)];
    }
    return number;
  };

  const size_t directory = number_at(4, 4);
  const size_t entries = number_at(directory, 2);
  for (size_t i = 0; i < entries; ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    if (number_at(entry, 2) != kOrientationTag) continue;
    const uint32_t value = number_at(entry + 8, number_at(entry + 2, 2) == kLongType ? 4 : 2);
    return value < kByValue.size() ? kByValue[value] : Orientation{};
  }
  return {};
}

void Orient(const PixelView& in, Orientation orientation, uint8_t* out) {
  const ImageSize size = orientation.Apply(in.raster.size());
  const size_t pixel_bytes = in.raster.pixel_bytes();
  for (int64_t y = 0; y < size.height; ++y) {
    for (int64_t x = 0; x < size.width; ++x) {
      int64_t row = orientation.transpose ? x : y;
      int64_t column = orientation.transpose ? y : x;
      if (orientation.mirror_rows) row = in.raster.height - 1 - row;
      if (orientation.mirror_columns) column = in.raster.width - 1 - column;
      std::memcpy(out, in.row(row) + column * pixel_bytes, pixel_bytes);
      out += pixel_bytes;
    }
  }
}

}  // namespace recordmill
