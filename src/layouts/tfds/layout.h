#pragma once

#include <optional>
#include <string>
#include <vector>
#include "contracts/format.h"

namespace recordmill {

/// The containers that TFDS writes and that can be read, the preferred one first.
std::vector<const Format*> TfdsFormats();

/// A FolderConvention: a TFDS version folder, or the only such folder one or two levels down. It
/// reads no record.
std::optional<Layout> ReadTfdsFolder(const Folder& folder, const OpenOptions& options);

}  // namespace recordmill
