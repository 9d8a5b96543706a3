#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "recordmill/options.h"

namespace recordmill {

/// What one cache holds.
struct CacheSummary {
  std::string name{};  ///< "index" or "data".
  std::string folder{};
  uint64_t files = 0;
  uint64_t bytes = 0;
  /// Set for the default index cache. A data cache gets its limit from each reader.
  std::optional<uint64_t> limit{};
};

/// Measures the index cache that `options` lead to, and their data cache if they name one. Both
/// must be local folders.
std::vector<CacheSummary> DescribeCaches(const OpenOptions& options);

/// Empties the same caches, and returns what they held. Other files in their folders stay. Programs
/// that are reading through these caches only lose time.
std::vector<CacheSummary> ClearCaches(const OpenOptions& options);

/// Parses a size such as "1048576", "200GiB" or "1.5 TB". The error for any other text says that
/// it is the value of `name`.
uint64_t ParseByteSize(std::string_view name, const std::string& text);

}  // namespace recordmill
