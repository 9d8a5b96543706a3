#pragma once

#include "codecs/compression.h"

namespace recordmill {

/// DecompressBlock() for each codec.
std::optional<size_t> DecompressGzipBlock(Bytes block, Buffer& out, const AfterStep& after_step);
std::optional<size_t> DecompressZlibBlock(Bytes block, Buffer& out, const AfterStep& after_step);
std::optional<size_t> DecompressZstdBlock(Bytes block, Buffer& out, const AfterStep& after_step);
/// For Codec::decompress_exactly.
bool DecompressZstdExactly(Bytes block, std::span<uint8_t> out);

/// Measures the content of a zlib stream without keeping it, which takes no memory and is much
/// faster than filling fresh pages. It stops once the size is past `most`, and where the stream is
/// cut or broken. It does not verify the checksum.
uint64_t MeasureZlibBlock(Bytes block, uint64_t most);

}  // namespace recordmill
