#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "contracts/decoder.h"
#include "formats/vor/records.h"

namespace recordmill::vor {

/// What one capture declares, and how often each part of a frame is there.
struct Contents {
  /// Reads Survey::Findings().
  static Contents Parse(std::string_view findings);

  bool flame_enabled = false;
  size_t system_columns = 0;
  std::vector<Metric> metrics;   ///< By id: the system columns, and then the user's.
  std::vector<int64_t> present;  ///< By id, for user metrics: the frames that have a value.
  int64_t flames = 0;
};

std::unique_ptr<Survey> MakeCaptureSurvey();

}  // namespace recordmill::vor
