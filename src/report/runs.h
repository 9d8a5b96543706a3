#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "recordmill/dataset.h"
#include "report/flame_sample.h"
#include "report/json.h"
#include "report/series.h"

namespace recordmill::report {

/// Collects the metrics and flame frames of any number of runs. A run is recognised by its columns,
/// not by its format, so a log that was converted to Parquet is still drawn as a run.
class Runs {
 public:
  /// Whether the rows are those of runs: either frames, with a column `_flame`, or scalars, with
  /// the columns run, tag, step and value.
  static bool Fit(const arrow::Schema& schema);

  /// `sources` is how many calls of Add() share the page. `x_axis` is as for WriteReport().
  Runs(size_t sources, std::string x_axis) : sources_(sources), x_axis_(std::move(x_axis)) {}

  /// Reads all of `data`, which was opened from `source`.
  void Add(const Dataset& data, const std::string& source);
  /// Adds `runs`, `metrics`, `frameTime` and `xAxis`.
  void Write(JsonObject& out);

 private:
  struct Run {
    std::string path;
    std::optional<FlameSample> flames{};
  };
  struct Metric {
    std::string name;
    std::string unit;
    bool system = false;
    std::map<size_t, Series> series{};  // By run.
  };

  Metric& FindMetric(const std::string& name, const std::string& unit);
  void AddFrames(const Dataset& frames, const std::string& path, size_t most_scopes);
  void AddScalars(const Dataset& scalars, const std::string& source);
  void FitBudget();

  size_t sources_;
  std::string x_axis_;
  std::vector<Run> runs_;
  std::deque<Metric> metrics_;
  std::map<std::pair<std::string, std::string>, size_t> metric_numbers_;
  std::optional<size_t> frame_time_;
};

}  // namespace recordmill::report
