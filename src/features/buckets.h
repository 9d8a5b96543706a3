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

  /// Throws BadData unless a column of this type holds integers, bytes, text or only nulls.
  static void CheckIds(const TypePtr& type);
  /// Returns the type that Apply() gives for such a column: int64 under the same axes.
  static TypePtr TypeFor(const TypePtr& type);

  /// Computes the buckets of a flat array's rows from `first` on. Those of null rows are arbitrary.
  void Fill(const arrow::ArrayData& ids, int64_t first, std::span<int64_t> out) const;
  /// Returns the column with each id replaced by its bucket. It shares the offsets and nulls of
  /// `ids`.
  ArrayPtr Apply(const ArrayPtr& ids) const;

 private:
  uint64_t Remainder(uint64_t value) const;
  template <typename T>
  void FillFromIntegers(const arrow::ArrayData& ids, int64_t first, std::span<int64_t> out) const;

  uint64_t count_;
  // (2^64 - 1) / count_, rounded down. It lets Remainder() multiply instead of dividing.
  uint64_t reciprocal_;
};

/// Sets the integer dtype of a feature that has `buckets`, and replaces its default by that id's
/// bucket. Throws BadData if the rest of the feature cannot be combined with buckets.
void ResolveBucketFeature(Feature& feature);

}  // namespace recordmill
