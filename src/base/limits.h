#pragma once

#include <cstdint>
#include <string_view>

#include "base/bytes.h"

namespace recordmill {

/// A bound on what a file may ask for. Its environment variable raises or lowers it.
struct Limit {
  const char* variable;
  uint64_t fallback;

  /// Looks the variable up, so fetch it once per file or batch, not per value.
  uint64_t value() const;
  /// Throws BadData of kind kLimit: "<what> of <amount> is past the limit of ...".
  [[noreturn]] void Refuse(std::string_view what, uint64_t amount) const;
  void Check(std::string_view what, uint64_t amount) const {
    if (amount > value()) Refuse(what, amount);
  }
};

/// One frame: a record, a RecordIO chunk or a text sequence; also any one value once decoded.
inline constexpr Limit kMaxRecordBytes{"RECORDMILL_MAX_RECORD_BYTES", 4 * kGiB};
/// One line of a text format.
inline constexpr Limit kMaxLineBytes{"RECORDMILL_MAX_LINE_BYTES", 256 * kMiB};
/// How far back a zstd frame may refer, and so the memory of its decoder.
inline constexpr Limit kMaxZstdWindow{"RECORDMILL_MAX_ZSTD_WINDOW_BYTES", 2 * kGiB};
inline constexpr Limit kMaxColumns{"RECORDMILL_MAX_COLUMNS", 100'000};
/// Axes of a shape, levels of a feature tree or of a JSON value, and protobuf groups.
inline constexpr Limit kMaxNesting{"RECORDMILL_MAX_NESTING", 64};

}  // namespace recordmill
