#pragma once

#include "base/buffer.h"
#include "io/output.h"

namespace recordmill {

/// Compressed() for gzip, or else zlib.
std::unique_ptr<Output> DeflateOutput(std::unique_ptr<Output> out, bool gzip, int level);

/// `bytes` as one whole gzip member.
Buffer GzipMember(Bytes bytes, int level);

}  // namespace recordmill
