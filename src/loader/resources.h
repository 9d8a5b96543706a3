#pragma once

#include <string>

#include "loader/batch_budget.h"
#include "loader/loader_data.h"
#include "loader/planner.h"

namespace recordmill {

/// How a pass spends threads and memory. None of it changes the order.
///
/// The windows come first. If those of all tables fit in `memory`, twice over where one follows
/// another, they are held. If not, the rows of many steps are read in one go instead, which visits
/// each chunk once for all of them. Batches that are read ahead get the memory that is left.
struct Resources {
  Budget budget;
  BatchLimits batches;
  int threads = 1;
  int fetchers = 0;
  std::string warning;  ///< Set if the pass will be slow, or has to exceed `memory`.
};

int ChooseThreads(const LoaderOptions& options);

/// `delivered` is the schema of the finished batches.
Resources ChooseResources(const LoaderData& data, const LoaderOptions& options,
                          const Bookmark& from, const arrow::Schema& delivered);

}  // namespace recordmill
