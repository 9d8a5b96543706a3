#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "recordmill/dataset.h"

namespace recordmill {

/// A summary of some numbers. Absent values, NaN and the infinities are left out. If no value
/// remains, the figures are NaN.
struct NumberStatistics {
  int64_t not_finite = 0;  ///< How many were left out as NaN or infinite.
  double mean = 0;
  double standard_deviation = 0;  ///< Of the population.
  double min = 0;
  double max = 0;
  std::vector<double> quantiles{};  ///< Exact for a few thousand values, and estimates beyond.
};

struct ColumnStatistics {
  std::string name{};
  /// Whether the column's last axis has a fixed size. If so, `entries` has one summary per position
  /// on that axis, taken over all rows and other axes. If not, it has one summary of all numbers.
  bool by_last_axis = false;
  /// The number of vectors along that axis, or of single values, that contain a finite number.
  int64_t count = 0;
  std::vector<NumberStatistics> entries{};
};

/// Lists the columns of numbers or booleans, except images. They are the default to summarise.
std::vector<std::string> ColumnsOfNumbers(const Dataset& data);

/// Reads the columns once, in memory that grows only with the logarithm of their length.
/// `quantiles` are fractions from 0 to 1. Throws Error for a column that does not hold numbers.
std::vector<ColumnStatistics> ComputeStatistics(const Dataset& data,
                                                const std::vector<std::string>& columns,
                                                const std::vector<double>& quantiles);

}  // namespace recordmill
