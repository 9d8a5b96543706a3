#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "recordmill/dataset.h"

namespace recordmill {

/// Figures of some numbers. Absent values are left out, and so are NaN and the infinities. With no
/// value left, the figures are NaN.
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
  /// Whether the column's last axis is fixed. Each place on it then has figures of its own, taken
  /// over all rows and all other axes. Otherwise there is one entry, for all the column's numbers.
  bool by_last_axis = false;
  int64_t count = 0;  ///< The vectors along that axis, or single values, that have a finite number.
  std::vector<NumberStatistics> entries{};
};

/// The columns of numbers or booleans, but not those of images: what to summarise by default.
std::vector<std::string> ColumnsOfNumbers(const Dataset& data);

/// Reads the columns once, in memory that grows only with the logarithm of their length.
/// `quantiles` are fractions from 0 to 1. Throws Error for a column that does not hold numbers.
std::vector<ColumnStatistics> ComputeStatistics(const Dataset& data,
                                                const std::vector<std::string>& columns,
                                                const std::vector<double>& quantiles);

}  // namespace recordmill
