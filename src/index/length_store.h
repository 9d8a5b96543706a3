#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "contracts/source.h"

namespace recordmill {

/// The lengths of one column's rows, kept in the folder of the index. As with an index, whatever
/// goes wrong with them costs time, never a wrong result. One thread at a time.
///
/// A file holds a run of rows: a hash of what they belong to, a varint per row, and a CRC-32C.
class LengthStore {
 public:
  /// `column` has that one column. Nothing is kept if it has no origin, or is quickly read anyway.
  explicit LengthStore(const Source& column);

  /// Fills `lengths`, if exactly that run of rows is stored, and else leaves them as they are.
  bool Find(int64_t first_row, std::span<uint32_t> lengths) const;
  /// Warns, once, if it cannot.
  void Store(int64_t first_row, std::span<const uint32_t> lengths) const;

 private:
  uint64_t KeyOf(int64_t first_row, size_t rows) const;
  std::string PathOf(uint64_t key) const;

  std::shared_ptr<const Origin> origin_;  // Null if nothing is kept.
  uint64_t identity_ = 0;
  mutable bool warned_ = false;
};

}  // namespace recordmill
