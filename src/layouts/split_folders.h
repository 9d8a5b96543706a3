#pragma once

// Splits for a convention that has FolderConvention::in_split_folders.

#include <optional>
#include <string>

#include "contracts/layout.h"

namespace recordmill {

/// Returns the shards of the subfolders that `options.split` names, or nullopt if the subfolders
/// are not of this convention. Throws if they are, but none has that name.
std::optional<Layout> ReadSplitFolders(const Folder& folder, const FolderConvention& convention,
                                       const OpenOptions& options);

/// For a folder that holds one split: throws if `split` seems to have chosen another.
void RequireOwnSplit(std::string folder, const std::string& split);

}  // namespace recordmill
