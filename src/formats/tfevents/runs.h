#pragma once

#include <string>
#include <vector>

#include "contracts/layout.h"

namespace recordmill::tfevents {

/// The event files in and below a folder whose listing is `entries`, run by run and in name order.
/// None if the folder itself holds no event file but other records, unless the format is named.
std::vector<Shard> FindRuns(const std::string& folder, const std::vector<FileInfo>& entries,
                            const OpenOptions& options);

}  // namespace recordmill::tfevents
