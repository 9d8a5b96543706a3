#pragma once

#include "codecs/decompressor.h"

namespace recordmill {

/// Whether the bytes start a zstd frame or a skippable frame.
bool IsZstdHeader(Bytes bytes);

/// Whether the first frame of a file that starts with `head` ends in a checksum.
bool HasZstdChecksum(Bytes head);

/// Codec::make_decompressor for zstd. Only the start of a frame is a restart point, because
/// libzstd cannot save the tables and the history that its later blocks depend on.
std::unique_ptr<Decompressor> ZstdInput(std::unique_ptr<Input> input, const RestartPoint* from,
                                        bool keep_points);

}  // namespace recordmill
