#include "report/histogram.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "report/json.h"

namespace recordmill::report {

void Histogram::Add(double value) {
  if (!std::isfinite(value)) {
    ++not_finite_;
    return;
  }
  if (finite_ == 0) {
    // Start at 2^-40 of the value, so that bin numbers stay small enough to be exact in a double.
    width_ = std::ldexp(1.0, std::max(std::ilogb(value), whole_ ? 40 : -900) - 40);
    least_ = value;
    greatest_ = value;
    first_bin_ = std::floor(value / width_);
  } else if (value < least_ || value > greatest_) {
    least_ = std::min(least_, value);
    greatest_ = std::max(greatest_, value);
    Widen();
  }
  ++counts_[static_cast<size_t>(std::floor(value / width_) - first_bin_)];
  sum_ += value;
  ++finite_;
}

void Histogram::Widen() {
  double width = width_;
  while (!(std::floor(greatest_ / width) - std::floor(least_ / width) < kBins)) width *= 2;
  const double first_bin = std::floor(least_ / width);
  if (width == width_ && first_bin == first_bin_) return;
  const auto old = std::exchange(counts_, {});
  for (int bin = 0; bin < kBins; ++bin) {
    if (old[bin] == 0) continue;
    const double moved = std::floor((first_bin_ + bin) * width_ / width) - first_bin;
    counts_[static_cast<size_t>(std::clamp<double>(moved, 0, kBins - 1))] += old[bin];
  }
  width_ = width;
  first_bin_ = first_bin;
}

std::string Histogram::ToJson() const {
  std::span<const int64_t> counts(counts_);
  while (!counts.empty() && counts.back() == 0) counts = counts.first(counts.size() - 1);
  return JsonObject()
      .Add("counts", JsonList(counts, [](int64_t count) { return std::to_string(count); }))
      .Number("first", first_bin_ * width_)
      .Number("width", width_)
      .Add("whole", whole_ ? "true" : "false")
      .Number("min", least_)
      .Number("max", greatest_)
      .Number("mean", sum_ / static_cast<double>(finite_))
      .Add("nonFinite", std::to_string(not_finite_))
      .Finish();
}

}  // namespace recordmill::report
