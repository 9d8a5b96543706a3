#pragma once

#include <memory>
#include <vector>

#include "index/side_cache.h"
#include "packing/documents.h"

namespace recordmill::packing {

/// How a source's documents fall into runs. Immutable.
struct Plan {
  Rules rules;
  std::vector<Run> runs{};
  /// The first row of each run, followed by the total number of rows.
  std::vector<int64_t> first_rows{0};
  Counts counts{};
  /// From MeasureDocuments(). Null where the source has FlatLists, which know their lengths.
  std::shared_ptr<const VarintList> lengths{};
  uint64_t fingerprint = 0;  ///< Of the rules and the runs.

  int64_t rows() const { return first_rows.back(); }
  size_t RunOf(int64_t row) const {
    return std::ranges::upper_bound(first_rows, row) - first_rows.begin() - 1;
  }
};

/// Returns the plan from `cache`, or else makes it and stores it there. `source` has only the
/// columns to pack.
Plan PlanFor(const SourcePtr& source, const Rules& rules, const SideCache& cache);

/// The reader of the documents that `plan` was made for.
std::shared_ptr<const Documents> DocumentsOf(const SourcePtr& source, const Plan& plan);

}  // namespace recordmill::packing
