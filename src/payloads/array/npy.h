#pragma once

// NumPy's `.npy` files: a magic string, a header that is the text of a Python dict, and elements.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "payloads/array/array_view.h"

namespace recordmill::arrays {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  uint64_t size = 0;  ///< In bytes, from the start of the file to the first element.
  /// NumPy's code for the element type, such as "<f4". It points into the file's bytes.
  std::string_view descr{};
  /// All but `values`. Its type is null for objects, text, records, times and complex numbers.
  ArrayView array{};
};

/// `head` is the start of a file. Throws BadData.
NpyHeader ReadNpyHeader(Bytes head);

/// Reads a whole file. Returns nullopt if it holds something other than plain numbers: an array of
/// objects is a pickle, and is never loaded. Throws BadData.
std::optional<ArrayView> ReadNpy(Bytes file);

/// Appends the header of a row-major, little-endian array. `type` is as in ArrayView.
void AppendNpyHeader(const arrow::DataType& type, std::span<const int64_t> shape, std::string& out);

}  // namespace recordmill::arrays
