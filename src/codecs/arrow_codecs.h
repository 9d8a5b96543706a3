#pragma once

// Brotli, bzip2 and raw Snappy, which come with Arrow. Around a whole file, none of them can be
// entered anywhere but at its start, so all of a file's chunks form one chain.

#include <memory>
#include <span>

#include "codecs/decompressor.h"

namespace recordmill {

// For Codec::make_decompressor.
std::unique_ptr<Decompressor> BrotliInput(std::unique_ptr<Input> input, const RestartPoint* from,
                                          bool keep_points);
std::unique_ptr<Decompressor> Bzip2Input(std::unique_ptr<Input> input, const RestartPoint* from,
                                         bool keep_points);
/// Raw Snappy has no streaming form, so this holds the whole content in memory.
std::unique_ptr<Decompressor> SnappyInput(std::unique_ptr<Input> input, const RestartPoint* from,
                                          bool keep_points);

// For Codec::decompress_exactly.
bool DecompressBrotliExactly(Bytes block, std::span<uint8_t> out);
bool DecompressSnappyExactly(Bytes block, std::span<uint8_t> out);

/// Snappy's densest element turns 3 bytes into 64.
inline constexpr uint64_t kBestSnappyRatio = 22;

}  // namespace recordmill
