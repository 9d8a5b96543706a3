#pragma once

#include <optional>

#include "contracts/layout.h"

namespace recordmill::mds {

inline constexpr const char* kIndexName = "index.json";

/// The shards that the folder's index.json lists, in its order, each with a ListedShard. Returns
/// nullopt if that file is not an MDS index, as LitData's is not.
std::optional<Layout> ReadIndex(const Folder& folder, const OpenOptions& options);

}  // namespace recordmill::mds
