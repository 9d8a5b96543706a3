#pragma once

#include <vector>

#include "contracts/format.h"

namespace recordmill {

/// Cuts a file of a divisible format into files of about `size` bytes, each of which starts with a
/// sound frame. Such a frame may lie inside another's payload; the piece before it is then cut
/// short. So the pieces being sound proves that the file is, but damage in them proves nothing.
/// A compressed file stays whole.
std::vector<std::shared_ptr<const File>> CutIntoPieces(const Shard& shard,
                                                       const RecordFormat& format,
                                                       const OpenOptions& options, uint64_t size);

}  // namespace recordmill
