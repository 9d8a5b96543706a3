#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "recordmill/loader.h"
#include "views/concatenation.h"

namespace recordmill {

Mixture::Mixture(const std::vector<Dataset>& parts, const std::vector<double>& weights,
                 std::optional<int64_t> total, MixedColumns columns)
    : columns_(columns) {
  if (parts.empty()) WrongCall("there are no data sets to mix");
  if (!weights.empty() && weights.size() != parts.size()) {
    WrongCall("there are {} weights for {} data sets", weights.size(), parts.size());
  }
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (!weights.empty() && (!std::isfinite(sum) || sum <= 0 || std::ranges::min(weights) < 0)) {
    WrongCall("weights must be finite and at least 0, and one must be above 0");
  }
  if (total && *total < 0) WrongCall("total must be at least 0, not {}", *total);
  for (size_t i = 0; i < parts.size(); ++i) {
    parts_.push_back(parts[i].source());
    total_ += parts[i].size();
    // From here on it is integer arithmetic, which every machine does alike.
    weights_.push_back(weights.empty() ? parts[i].size()
                                       : std::llround(std::ldexp(weights[i] / sum, 40)));
    if (weights_[i] > 0 && parts[i].size() == 0)
      WrongCall("data set {} has a weight but no records", i);
  }
  if (total.value_or(0) > 0 && total_ == 0) WrongCall("the data sets have no records");
  total_ = total.value_or(total_);
  schema_ = Concatenate(parts_, columns)->schema();
}

}  // namespace recordmill
