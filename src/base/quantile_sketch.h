#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace recordmill {

/// Estimates quantiles in one pass, with memory that grows by at most `capacity` values each time
/// the count doubles. Below `capacity` values it is exact. The same values in the same order give
/// the same estimates.
///
/// A value on level h stands for 2^h of the values added. When a level is full it is sorted, every
/// second value moves up a level, and the others are dropped. Over
/// the whole pass, each level shifts a rank by at most count / capacity, and mostly by far less.
class QuantileSketch {
 public:
  /// `capacity` must be even, and at least 2.
  explicit QuantileSketch(size_t capacity);

  /// `value` must not be NaN.
  void Add(double value) {
    levels_[0].values.push_back(value);
    if (levels_[0].values.size() == capacity_) Compact();
  }

  /// For each fraction from 0 to 1, the value at that share of the ranks, interpolated linearly
  /// between its two neighbours. The results are NaN if nothing was added.
  std::vector<double> Quantiles(std::span<const double> fractions) const;

 private:
  struct Level {
    std::vector<double> values;  // Sorted, except on level 0. Fewer than capacity_ between calls.
    bool keeps_odd = false;      // It alternates, so that the errors of two rounds cancel.
  };

  void Compact();

  size_t capacity_;
  std::vector<Level> levels_{1};
};

}  // namespace recordmill
