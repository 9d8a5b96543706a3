#pragma once

#include "io/output.h"

namespace recordmill {

/// Compressed() for zstd. It writes frames of 1 MiB with checksums, so that the file can be entered
/// anywhere.
std::unique_ptr<Output> ZstdOutput(std::unique_ptr<Output> out, int level);

}  // namespace recordmill
