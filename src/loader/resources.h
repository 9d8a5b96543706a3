#pragma once

#include <string>

#include "loader/batch_budget.h"
#include "loader/loader_data.h"
#include "loader/planner.h"

namespace recordmill {

/// How a loader spends threads and memory. None of it changes the order.
///
/// The windows come first. They are held if those of all tables fit in `memory`, counting two for a
/// lane that has several. If not, the rows of many steps are read in one go instead, which visits
/// each chunk once for all of them. Batches that are read ahead get the memory that is left.
struct Resources {
  ChunkBudget budget;
  BatchLimits batches;
  int threads = 1;
  int fetchers = 0;     ///< Further threads that only load chunks, to hide a network's delay.
  std::string warning;  ///< Set if the epoch will be slow, or has to exceed `memory`.
};

/// `options.threads`, or its default for this rank on this machine.
int ChooseThreads(const LoaderOptions& options);

/// `delivered` is the schema of the finished batches.
/// Chooses the resources for the rest of the epoch of `from`.
Resources ChooseResources(const LoaderData& data, const LoaderOptions& options,
                          const Bookmark& from, const arrow::Schema& delivered);

}  // namespace recordmill
