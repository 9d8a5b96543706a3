#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "contracts/source.h"
#include "index/index_storage.h"

namespace recordmill {

/// Keeps the lengths of one column's rows in the folder of the indexes, so that a loader with a
/// token budget need not read that column first. Whatever goes wrong with the folder costs time,
/// never a wrong result. Only one thread may use it at a time.
///
/// Each file holds one run of rows: the run's key, one varint per row, and a CRC-32C.
class LengthStore {
 public:
  /// `column` is a source with only that column. Nothing is kept if the source has no origin, or if
  /// it is so small that reading it again is quick.
  explicit LengthStore(const Source& column);

  /// Fills `lengths` and returns true if exactly that run of rows is stored. Otherwise it leaves
  /// them as they are.
  bool Find(int64_t first_row, std::span<uint32_t> lengths) const;
  /// Warns, once, if it cannot.
  void Store(int64_t first_row, std::span<const uint32_t> lengths) const;

 private:
  uint64_t KeyOf(int64_t first_row, size_t rows) const;

  std::optional<IndexStorage> storage_;  // Unset if nothing is kept.
  uint64_t identity_ = 0;                // A hash of the column's files, options and type.
  mutable bool warned_ = false;
};

}  // namespace recordmill
