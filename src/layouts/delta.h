#pragma once

#include <string>

#include "contracts/layout.h"

namespace recordmill {

inline constexpr const char* kDeltaLog = "_delta_log";

/// A FolderConvention: the current snapshot of a Delta table, with its files in natural order.
/// Throws for a feature that changes how files are read, such as deletion vectors or column
/// mapping.
std::optional<Layout> ReadDeltaTable(const Folder& table, const OpenOptions& options);

}  // namespace recordmill
