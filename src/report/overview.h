#pragma once

#include <string>

#include "recordmill/dataset.h"

namespace recordmill::report {

/// Describes a data set's shards, columns and sample rows as JSON. If the data is large, it reads
/// only a bounded number of chunks, spread over all of it.
std::string OverviewJson(const Dataset& data);

}  // namespace recordmill::report
