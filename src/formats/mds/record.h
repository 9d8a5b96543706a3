#pragma once

// A record starts with one 32-bit length per column whose size varies. The values of all columns
// follow, in column order.

#include <cstdint>
#include <span>
#include <vector>

#include "base/bytes.h"
#include "base/fail.h"
#include "formats/mds/encoding.h"

namespace recordmill::mds {

/// Finds the values within the records of one set of columns. Immutable.
class RecordLayout {
 public:
  explicit RecordLayout(const Columns& columns) {
    for (const Column& column : columns) {
      places_.push_back({fixed_bytes_, varying_columns_, column.size.value_or(0)});
      fixed_bytes_ += column.size.value_or(0);
      varying_columns_ += column.size ? 0 : 1;
    }
  }

  size_t varying_columns() const { return varying_columns_; }
  /// The size of the lengths that a record starts with.
  size_t prefix_size() const { return varying_columns_ * sizeof(uint32_t); }

  /// The size of the record that starts with `prefix`, which has prefix_size() bytes at least.
  uint64_t SizeOf(Bytes prefix) const {
    uint64_t size = prefix_size() + fixed_bytes_;
    for (size_t i = 0; i < varying_columns_; ++i) size += LengthAt(prefix, i);
    return size;
  }

  /// Checks a record's lengths against its size, and fills `sums` with their running totals, from
  /// 0 on. `sums` has room for varying_columns() + 1 numbers. Throws BadData.
  void Split(Bytes record, uint64_t* sums) const {
    if (record.size() < prefix_size()) Corrupt("the record is too short to hold its lengths");
    sums[0] = 0;
    for (size_t i = 0; i < varying_columns_; ++i) sums[i + 1] = sums[i] + LengthAt(record, i);
    const uint64_t size = prefix_size() + fixed_bytes_ + sums[varying_columns_];
    if (size != record.size()) {
      Corrupt("the record's values take {} bytes, but the shard's offsets give it {}", size,
              record.size());
    }
  }

  /// The value of one column, in a record for which Split() has filled `sums`.
  Bytes ValueOf(size_t column, Bytes record, const uint64_t* sums) const {
    const Place& place = places_[column];
    const uint64_t* const sum = sums + place.varying_before;
    return {record.data() + prefix_size() + place.fixed_before + sum[0],
            place.size > 0 ? place.size : sum[1] - sum[0]};
  }

 private:
  struct Place {
    uint64_t fixed_before;    // The bytes of the earlier columns that have a fixed size.
    uint32_t varying_before;  // The number of earlier columns that have none.
    uint32_t size;            // 0 if it varies.
  };

  static uint32_t LengthAt(Bytes prefix, size_t index) {
    return Load<uint32_t>(prefix.data() + index * sizeof(uint32_t));
  }

  std::vector<Place> places_;
  uint64_t fixed_bytes_ = 0;
  uint32_t varying_columns_ = 0;
};

}  // namespace recordmill::mds
