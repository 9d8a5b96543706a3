#pragma once

#include "codecs/decompressor.h"

namespace recordmill {

/// Whether the bytes start a zstd frame, or a skippable one.
bool IsZstdHeader(Bytes bytes);

/// Whether the first frame of a file that starts with `head` ends in a checksum.
bool HasZstdChecksum(Bytes head);

/// Decodes zstd frames, the first of which starts at `from`. Only a frame's start is a restart
/// point: libzstd cannot save the tables and the history that its later blocks depend on.
std::unique_ptr<Decompressor> ZstdInput(std::unique_ptr<Input> input, const RestartPoint& from,
                                        bool keep_points);

}  // namespace recordmill
