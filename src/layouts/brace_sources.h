#pragma once

// Sources that stand for several others: brace patterns, and lists joined by `::`.

#include <optional>
#include <string>
#include <vector>

#include "layouts/named_path.h"
#include "recordmill/options.h"

namespace recordmill {

/// Returns the paths that `source` stands for, or nullopt if it stands for itself. It does so if
/// there are files with just that name, and so do the braces in the name of an existing folder.
std::optional<std::vector<std::string>> ExpandSource(const std::string& source,
                                                     const StorageOptions& storage);

/// ResolvePath() of each path, with one listing in place of many requests to an object store. A set
/// of shards or a pattern that matches nothing is kNothing.
std::vector<NamedPath> ResolvePaths(const std::vector<std::string>& paths,
                                    const StorageOptions& storage);

}  // namespace recordmill
