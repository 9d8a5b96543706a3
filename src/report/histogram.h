#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace recordmill::report {

/// Counts values exactly, in one pass and constant memory. The width of the bins is a power of two.
/// Whenever a value falls outside them, neighbouring bins merge in pairs, which doubles the width.
class Histogram {
 public:
  static constexpr int kBins = 64;

  /// `whole` says that the values are integers, so that no bin is narrower than 1.
  explicit Histogram(bool whole) : whole_(whole) {}

  void Add(double value);
  bool empty() const { return finite_ + not_finite_ == 0; }
  /// Returns an object with the `counts` of bins that start at `first` and are each `width` wide,
  /// and with `whole`, `min`, `max`, `mean` and `nonFinite`.
  std::string ToJson() const;

 private:
  void Widen();

  bool whole_;
  std::array<int64_t, kBins> counts_{};
  double width_ = 0;
  double first_bin_ = 0;  // counts_[0] starts at first_bin_ * width_.
  double least_ = 0;
  double greatest_ = 0;
  double sum_ = 0;
  int64_t finite_ = 0;
  int64_t not_finite_ = 0;
};

}  // namespace recordmill::report
