#pragma once

// Where values stand on the page's x axis, when that is a recorded column.

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "recordmill/dataset.h"

namespace recordmill::report {

/// Returns each row's position on the axis: its number in `column`. A row without a finite number
/// takes that of the row before, or NaN if there is none. Throws an Error that names `path` unless
/// the column holds single numbers and has at least one.
std::vector<double> PlacesInColumn(const Dataset& data, const std::string& column,
                                   const std::string& path);

/// The values that the runs of a log recorded under one tag, by step.
class PlacesInTag {
 public:
  /// `scalars` has the columns run, tag, step and value, in that order.
  PlacesInTag(const Dataset& scalars, const std::string& tag);

  /// The value at that step or the latest before it; NaN if there is none. Throws if the run never
  /// recorded the tag.
  double At(std::string_view run, int64_t step, const std::string& path) const;

 private:
  std::string tag_;
  std::map<std::string, std::map<int64_t, double>, std::less<>> runs_;
};

}  // namespace recordmill::report
