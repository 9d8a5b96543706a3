#pragma once

#include <vector>

#include "contracts/format.h"
#include "formats/vor/records.h"

namespace recordmill::vor {

/// The metrics of several captures, merged by name: system columns first, then the user's.
struct Columns {
  struct Column {
    Metric metric;
    bool system = false;
    int64_t present = 0;
    bool nullable = true;
  };
  struct Capture {
    size_t system_columns = 0;
    std::vector<int> column_of_id;
  };

  /// Throws Error where two files give a metric different units.
  explicit Columns(const DecoderSetup& setup);

  std::vector<Column> metrics;
  std::vector<Capture> captures;  ///< By shard.
  bool flame_enabled = false;
  int64_t flames = 0;
};

}  // namespace recordmill::vor
