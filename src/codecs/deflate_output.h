#pragma once

#include "io/output.h"

namespace recordmill {

/// Codec::make_output for gzip and for zlib.
std::unique_ptr<Output> GzipOutput(std::unique_ptr<Output> out, int level);
std::unique_ptr<Output> ZlibOutput(std::unique_ptr<Output> out, int level);

}  // namespace recordmill
