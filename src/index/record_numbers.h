#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "index/shard_index.h"

namespace recordmill {

/// A file's rows are the records that could be read. Messages count the lost records too, as far
/// as their number is known, so that they name a record as its writer would.
class RecordNumbers {
 public:
  explicit RecordNumbers(const ShardIndex& index) {
    int64_t lost = 0;
    for (const Damage& damage : index.damage) {
      lost += static_cast<int64_t>(damage.records_lost.value_or(0));
      gaps_.push_back({static_cast<int64_t>(damage.where.record.value_or(0)), lost});
    }
  }

  /// The record number of a row of the file.
  int64_t Of(int64_t row) const {
    const auto next = std::ranges::upper_bound(gaps_, row, {}, &Gap::next_row);
    return next == gaps_.begin() ? row : row + std::prev(next)->lost_so_far;
  }

 private:
  struct Gap {
    int64_t next_row;
    int64_t lost_so_far;
  };
  std::vector<Gap> gaps_;  // In the order of the file.
};

/// The damage in an index as it is reported: with the file's path and with record numbers.
inline std::vector<Damage> PlacedDamage(const ShardIndex& index, const std::string& path) {
  std::vector<Damage> placed = index.damage;
  uint64_t lost = 0;
  for (Damage& damage : placed) {
    damage.where.file = path;
    damage.where.record = damage.where.record.value_or(0) + lost;
    lost += damage.records_lost.value_or(0);
  }
  return placed;
}

}  // namespace recordmill
