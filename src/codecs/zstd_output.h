#pragma once

#include "io/output.h"

namespace recordmill {

/// Codec::make_output for zstd. It writes a frame with a checksum for each MiB of content, so that
/// the file has restart points all along.
std::unique_ptr<Output> ZstdOutput(std::unique_ptr<Output> out, int level);

}  // namespace recordmill
