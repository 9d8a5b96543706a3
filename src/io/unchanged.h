#pragma once

#include <cstdint>
#include <functional>

#include "io/file.h"

namespace recordmill {

/// For a reader that has no checksum of its bytes: whether the file is still the one that was
/// opened. Ask after reading.
///
/// New permissions, links or times look like a rewrite in place. So for a local file with the same
/// inode and size, `has_same_layout` decides, by reading the file's own offsets or footer again. It
/// is asked once per version of the file.
bool IsUnchanged(const File& file, const std::function<bool()>& has_same_layout);

}  // namespace recordmill
