#pragma once

#include <span>
#include <string>

#include "codecs/decompressor.h"
#include "contracts/format.h"

namespace recordmill {

/// What the start of a file says about it.
struct Sniffed {
  const Format* format = nullptr;
  Match match = Match::kNo;
  Compression compression = Compression::kNone;
  bool empty = false;   ///< It holds no bytes, or inflates to none.
  bool broken = false;  ///< It starts as gzip or zstd, but breaks before it can be judged.
};

/// Returns how much of a file that starts with `head` Sniff() needs. zstd yields nothing before the
/// end of its first block, which may lie past Format::kHeadSize.
size_t SniffSize(std::string_view head);
/// Reads that much of a file, or all of it if it is shorter.
std::string ReadSniffHead(const File& file);

/// Returns the best match among `formats`, for the bytes as they are or else inflated. `whole` says
/// that `head` is all of the file.
Sniffed Sniff(std::span<const Format* const> formats, std::string_view head, bool whole);

/// Returns the compression around a file of `format`. The file's name counts only if its start is
/// damaged.
Compression CompressionOf(const Format& format, const std::string& path, std::string_view head,
                          bool whole);

/// Throws if `head` is a Git LFS pointer.
void RefuseLfsPointer(const std::string& path, std::string_view head);

}  // namespace recordmill
