#pragma once

// Folders named `key=value`, as Hive, Spark and pyarrow write them.

#include <string>

#include "contracts/layout.h"

namespace recordmill {

bool IsPartitionFolder(const std::string& path);

/// What the folders of a relative path say, from the outermost on.
Partition PartitionOf(const std::string& relative_path);

/// With each %XX replaced by its byte.
std::string PercentDecoded(std::string_view text);

}  // namespace recordmill
