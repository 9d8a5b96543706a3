#include "base/quantile_sketch.h"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <cstdint>
#include <utility>

namespace recordmill {

QuantileSketch::QuantileSketch(size_t capacity) : capacity_(capacity) {
  assert(capacity >= 2 && capacity % 2 == 0);
}

void QuantileSketch::Compact() {
  std::ranges::sort(levels_[0].values);
  for (size_t h = 0; levels_[h].values.size() == capacity_; ++h) {
    if (h + 1 == levels_.size()) levels_.emplace_back();
    Level& full = levels_[h];
    std::vector<double>& above = levels_[h + 1].values;
    const auto before = std::ssize(above);
    for (size_t i = full.keeps_odd ? 1 : 0; i < capacity_; i += 2) above.push_back(full.values[i]);
    std::inplace_merge(above.begin(), above.begin() + before, above.end());
    full.values.clear();
    full.keeps_odd = !full.keeps_odd;
  }
}

std::vector<double> QuantileSketch::Quantiles(std::span<const double> fractions) const {
  // Each value with its weight, and then with the rank that follows those it stands for.
  std::vector<std::pair<double, uint64_t>> ranked;
  for (size_t h = 0; h < levels_.size(); ++h) {
    for (const double value : levels_[h].values) ranked.emplace_back(value, uint64_t{1} << h);
  }
  if (ranked.empty())
    return std::vector<double>(fractions.size(), NAN);  // NOLINT(*-braced-init-list)
  std::ranges::sort(ranked);
  uint64_t count = 0;
  for (auto& [value, end] : ranked) end = count += end;

  const auto at_rank = [&](double rank) {
    const uint64_t whole = std::min(static_cast<uint64_t>(rank), count - 1);
    return std::ranges::upper_bound(ranked, whole, {}, &std::pair<double, uint64_t>::second)->first;
  };
  std::vector<double> quantiles;
  for (const double fraction : fractions) {
    const double rank = fraction * static_cast<double>(count - 1);
    quantiles.push_back(
        std::lerp(at_rank(rank), at_rank(std::ceil(rank)), rank - std::floor(rank)));
  }
  return quantiles;
}

}  // namespace recordmill
