#pragma once

#include <cstdint>
#include <string_view>

#include "base/bytes.h"

namespace recordmill {

/// A bound on the memory or nesting that a file's content may demand. The user can raise or lower
/// it with an environment variable.
struct Limit {
  const char* variable;
  uint64_t fallback;  ///< The value when the variable is not set.

  /// This looks the variable up, so call it once per file or batch, and not once per value.
  uint64_t value() const;
  /// Throws BadData of kind kLimit: "<what> of <amount> is past the limit of ...".
  [[noreturn]] void Refuse(std::string_view what, uint64_t amount) const;
  /// Calls Refuse() if `amount` is past the limit.
  void Check(std::string_view what, uint64_t amount) const {
    if (amount > value()) Refuse(what, amount);
  }
};

/// The size of one frame (a record, a RecordIO chunk or a text sequence), and of one decoded value.
inline constexpr Limit kMaxRecordBytes{"RECORDMILL_MAX_RECORD_BYTES", 4 * kGiB};
/// The size of one line of a text format.
inline constexpr Limit kMaxLineBytes{"RECORDMILL_MAX_LINE_BYTES", 256 * kMiB};
/// How far back a zstd frame may refer, and so the memory of its decoder.
inline constexpr Limit kMaxZstdWindow{"RECORDMILL_MAX_ZSTD_WINDOW_BYTES", 2 * kGiB};
/// The number of columns in a data set.
inline constexpr Limit kMaxColumns{"RECORDMILL_MAX_COLUMNS", 100'000};
/// The number of axes in a shape, and the depth of a feature tree, a JSON value or protobuf groups.
inline constexpr Limit kMaxNesting{"RECORDMILL_MAX_NESTING", 64};

}  // namespace recordmill
