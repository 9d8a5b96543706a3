#pragma once

// Parsers for the values that have a structure of their own. They all throw BadData.

#include <cstdint>
#include <optional>

#include "base/wire.h"
#include "formats/mds/encoding.h"
#include "payloads/array/array_view.h"

namespace recordmill::mds {

/// Calls `visit` with each item of a list, or with the value itself if the encoding is no list.
/// Returns the number of calls.
template <typename Visit>
uint32_t ForEachItem(const Encoding& encoding, Bytes value, Visit&& visit) {
  if (encoding.list == Encoding::List::kNo) {
    visit(value);
    return 1;
  }
  ByteReader in(value);
  if (encoding.list == Encoding::List::kAfterZeroAndCount && in.Fixed<uint32_t>() != 0) {
    Corrupt("a list does not start with a zero");
  }
  const auto count = in.Fixed<uint32_t>();
  ByteReader sizes(in.Take(uint64_t{count} * sizeof(uint32_t)));
  while (!sizes.done()) visit(in.Take(sizes.Fixed<uint32_t>()));
  if (!in.done()) Corrupt("a list goes on after its {} items", count);
  return count;
}

/// Reads items of the kinds kArray and kPixels. One thread at a time.
class ArrayReader {
 public:
  /// Pixels have the axes height, width and channels. The result lasts until the next call, and
  /// no longer than `item`.
  const arrays::ArrayView& Read(const Encoding& encoding, Bytes item);

 private:
  void ReadArray(const TypePtr& declared_type, Bytes item);
  void ReadPixels(Bytes item);
  void UnpackBits(Bytes packed, int64_t height, int64_t width);

  arrays::ArrayView array_;  // Reused, since its shape is on the heap.
  Buffer unpacked_;
};

/// A `str_int`. Returns nullopt for an integer that is beyond int64.
std::optional<int64_t> ParseIntegerText(Bytes value);
/// A `str_float`.
double ParseFloatText(Bytes value);

}  // namespace recordmill::mds
