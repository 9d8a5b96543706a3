#pragma once

#include <span>
#include <vector>

#include "columns/types.h"

namespace recordmill {

/// A column taken apart into its flat values and the axes above them, so that the values can be
/// replaced and the axes laid out anew.
struct Nested {
  /// Says which items of the next level belong to each item of this level.
  struct Axis {
    int64_t items = 0;
    /// The number of inner items per item, or Feature::kVarying if `offsets` gives them.
    int64_t size = 0;
    /// For a varying axis, `items + 1` offsets that start at 0. Empty for a fixed axis.
    std::vector<int64_t> offsets{};

    int64_t Start(int64_t item) const { return offsets.empty() ? item * size : offsets[item]; }
  };

  /// An inner list that is null counts as empty.
  explicit Nested(ArrayPtr column);

  /// Returns the row that holds an item of a level. The values are level `axes.size()`.
  size_t RowAt(size_t level, int64_t item) const;

  /// Builds a column of `shape` from the values. The first `kept` axes stay as they are. The sizes
  /// of the others are found by dividing the number of values, so at most one of them may vary.
  /// Throws BadRow for a row whose values cannot take that shape.
  ArrayPtr Build(std::span<const int64_t> shape, size_t kept) const;

  int64_t rows;
  std::vector<Axis> axes;
  ArrayPtr values;
};

}  // namespace recordmill
