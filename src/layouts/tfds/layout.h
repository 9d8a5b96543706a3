#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contracts/layout.h"

namespace recordmill {

/// The layout of a TFDS version folder, or of the only such folder one or two levels down.
/// Nullopt for any other folder. `entries` is its listing. It reads no record.
std::optional<Layout> ReadTfdsFolder(const std::string& folder,
                                     const std::vector<FileInfo>& entries,
                                     const OpenOptions& options);

}  // namespace recordmill
