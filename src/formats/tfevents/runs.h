#pragma once

#include <optional>
#include "contracts/layout.h"

namespace recordmill::tfevents {

/// The FolderConvention of TensorBoard's logs: the event files in and below a folder, run by run
/// and in name order. Returns nullopt if there are none, or if the folder holds other records and
/// no event file of its own, unless the options name this format.
std::optional<Layout> FindRuns(const Folder& folder, const OpenOptions& options);

}  // namespace recordmill::tfevents
