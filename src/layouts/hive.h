#pragma once

// Folders named `key=value`, as Hive, Spark and pyarrow write them.

#include <string>

#include "contracts/layout.h"

namespace recordmill {

bool IsPartitionFolder(const std::string& path);

/// Returns the keys and values in the folder names of a relative path, outermost first.
Partition PartitionOf(const std::string& relative_path);

/// Returns `text` with each %XX replaced by its byte.
std::string PercentDecoded(std::string_view text);

}  // namespace recordmill
