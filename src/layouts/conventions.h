#pragma once

#include <optional>

#include "contracts/format.h"

namespace recordmill {

/// Which conventions are asked about a folder.
struct ConventionFilter {
  const Format* format = nullptr;  ///< If set, only those that lay out this format.
  bool records_only = false;       ///< Leaves out those of table formats.
};

/// Offers a folder to each FolderConvention in turn, and returns the first layout that one gives,
/// with its format set. The order is: Delta, the formats' own, TFDS, and folders of `datasets`.
std::optional<Layout> ReadByConvention(const Folder& folder, const OpenOptions& options,
                                       const ConventionFilter& filter);

}  // namespace recordmill
