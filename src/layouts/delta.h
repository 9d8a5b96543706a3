#pragma once

#include <string>

#include "contracts/layout.h"

namespace recordmill {

inline constexpr const char* kDeltaLog = "_delta_log";

/// The current snapshot of the Delta table in `folder`, with its files in natural order. Throws for
/// a feature that changes how files are read, such as deletion vectors or column mapping.
Layout ReadDeltaTable(const FileSystem& system, const std::string& folder,
                      const OpenOptions& options);

}  // namespace recordmill
