#pragma once

// The table of codecs. Adding one takes a value in Compression and a row in compression.cc.

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "io/input.h"
#include "io/output.h"

namespace recordmill {

class Decompressor;
class RestartPoint;

/// Stored indexes hold these numbers, so a new value goes last.
enum class Compression : uint8_t { kNone, kGzip, kZlib, kZstd, kBrotli, kBzip2, kSnappy };

/// Called after each step of DecompressBlock(), which yields 4 MiB at most, with the number of
/// compressed bytes used so far. It throws to refuse output that has grown too large.
using AfterStep = std::function<void(size_t used)>;

/// One row of the table. A function is null where the codec cannot do that.
struct Codec {
  std::string_view name;  ///< As users write it in `compression=`.
  /// The endings of a file name that ask a writer for this codec. Unused ones are empty.
  std::array<std::string_view, 2> extensions{};
  /// The most bytes of content that one stored byte can stand for.
  uint64_t best_ratio = 1;
  /// Whether restart points can be arbitrarily far apart, so that chunks may form chains.
  bool may_chain = false;
  int default_level = 0;
  int highest_level = 0;

  /// Whether the first bytes of a file look like this codec's header.
  bool (*is_header)(Bytes head) = nullptr;
  /// See MakeDecompressor(). `from` is null for the start of the file.
  std::unique_ptr<Decompressor> (*make_decompressor)(std::unique_ptr<Input> input,
                                                     const RestartPoint* from,
                                                     bool keep_points) = nullptr;
  /// See DecompressBlock().
  std::optional<size_t> (*decompress_block)(Bytes block, Buffer& out,
                                            const AfterStep& after_step) = nullptr;
  /// See DecompressExactly(). Returns false where that throws.
  bool (*decompress_exactly)(Bytes block, std::span<uint8_t> out) = nullptr;
  /// See Compressed().
  std::unique_ptr<Output> (*make_output)(std::unique_ptr<Output> out, int level) = nullptr;
};

const Codec& CodecOf(Compression compression);
inline std::string_view CompressionName(Compression compression) {
  return CodecOf(compression).name;
}

/// The compression that has this number in a stored index. Throws BadData if there is none.
Compression CompressionOfNumber(uint64_t number);
/// The inverse of CompressionName(). Returns nullopt for an unknown name.
std::optional<Compression> FindCompression(std::string_view name);
/// Like FindCompression(), for a writer's argument. Throws kInvalidArgument for a codec that is
/// unknown or cannot be written.
Compression ParseCompression(std::string_view name);
/// The compression that a file name's ending asks for, such as ".gz" or ".zst".
Compression CompressionOfName(const std::string& path);
/// Judges by a file's first bytes alone. A plain record file can start the same way by chance, so
/// ask its format first.
Compression SniffCompression(Bytes head);

/// Decompresses the one stream (a gzip member, a zlib stream, a zstd frame) at the front of
/// `block`, and appends its content to `out`. Returns the stream's stored size, or nullopt if it is
/// broken or cut short; `out` may then have grown by anything. The content's size need not be known
/// beforehand, so `after_step` must bound it.
std::optional<size_t> DecompressBlock(Compression compression, Bytes block, Buffer& out,
                                      const AfterStep& after_step);
/// Decompresses a block whose content has a known size, and so fills `out`. It costs little per
/// call, for formats that compress each record alone. Throws BadData.
void DecompressExactly(Compression compression, Bytes block, std::span<uint8_t> out);
/// Returns `content` as one whole compressed stream.
Buffer CompressBlock(Compression compression, Bytes content, int level);

/// Returns an output that compresses into `out`, or `out` itself for kNone. It uses all cores, and
/// writes the same bytes on any number of them. Stage() ends a gzip member or a zstd frame, and
/// compresses its trailer as one more.
std::unique_ptr<Output> Compressed(std::unique_ptr<Output> out, Compression compression,
                                   std::optional<int> level = std::nullopt);

/// Starts a new file on any file system. Commit(path) publishes it.
std::unique_ptr<Output> CreateOutput(const std::string& path, const StorageOptions& storage,
                                     Compression compression = Compression::kNone);

}  // namespace recordmill
