#pragma once

#include <cstdint>
#include <span>

#include "columns/types.h"
#include "recordmill/options.h"

namespace recordmill {

/// Maps ids to the numbers below a count. Trained embedding tables depend on this mapping, so it
/// never changes: an integer gives its non-negative remainder, and bytes or text give the remainder
/// of their unsigned XXH3-64 with seed 0.
class Buckets {
 public:
  /// `count` is at least 1.
  explicit Buckets(int64_t count);

  /// Throws BadData unless the values of a column of this type are ids, or have no type.
  static void CheckIds(const TypePtr& type);
  /// The type that Apply() gives for such a column: the same axes, over int64.
  static TypePtr TypeFor(const TypePtr& type);

  /// The buckets of a flat array's rows from `first` on. Those of null rows mean nothing.
  void Fill(const arrow::ArrayData& ids, int64_t first, std::span<int64_t> out) const;
  /// A column with each id replaced by its bucket. It shares the offsets and nulls of `ids`.
  ArrayPtr Apply(const ArrayPtr& ids) const;

 private:
  uint64_t Remainder(uint64_t value) const;
  template <typename T>
  void FillFromIntegers(const arrow::ArrayData& ids, int64_t first, std::span<int64_t> out) const;

  uint64_t count_;
  uint64_t reciprocal_;  // 2^64 - 1 over count_, rounded down.
};

/// Gives a feature with `buckets` its integer dtype, and replaces its default by that id's bucket.
/// Throws BadData if the rest of the declaration does not go with buckets.
void SettleBuckets(Feature& feature);

}  // namespace recordmill
