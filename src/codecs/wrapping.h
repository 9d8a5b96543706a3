#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/output.h"

namespace recordmill {

/// Compression around a whole file.
enum class Wrapping { kNone, kGzip, kZlib, kZstd };

inline constexpr int kDefaultDeflateLevel = 6;
inline constexpr int kDefaultZstdLevel = 3;
inline constexpr int kHighestZstdLevel = 22;

/// What a name's ending asks for: ".gz", ".zlib" or ".zz", ".zst" or ".zstd".
Wrapping WrappingOfName(const std::string& path);
/// From "none", "gzip", "zlib" or "zstd". Throws kInvalidArgument for any other name.
Wrapping ParseWrapping(const std::string& name);
/// The inverse of ParseWrapping().
std::string WrappingName(Wrapping wrapping);

/// Compresses on all cores, to the same bytes on any number of them. Takes no trailer. Staging
/// ends a gzip member or a zstd frame. With kNone this is `out` itself.
std::unique_ptr<Output> Compressed(std::unique_ptr<Output> out, Wrapping wrapping,
                                   std::optional<int> level = std::nullopt);

/// A new file on any file system, for Commit(path) to publish.
std::unique_ptr<Output> CreateOutput(const std::string& path, const StorageOptions& storage,
                                     Wrapping wrapping = Wrapping::kNone);

}  // namespace recordmill
