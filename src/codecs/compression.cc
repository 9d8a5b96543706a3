#include "codecs/compression.h"

#include <cassert>

#include "base/fail.h"
#include "base/text.h"
#include "codecs/arrow_codecs.h"
#include "codecs/blocks.h"
#include "codecs/deflate_output.h"
#include "codecs/inflater.h"
#include "codecs/zstd_input.h"
#include "codecs/zstd_output.h"

namespace recordmill {
namespace {

// In the order of Compression's values.
constexpr Codec kCodecs[] = {
    // Nothing is compressed, but a writer's `compression_level` is still checked.
    {.name = "none", .default_level = 6, .highest_level = 9},
    {.name = "gzip",
     .extensions = {".gz", ".tgz"},
     .best_ratio = 1032,
     .default_level = 6,
     .highest_level = 9,
     .is_header = IsGzipHeader,
     .make_decompressor = GzipInput,
     .decompress_block = DecompressGzipBlock,
     .make_output = GzipOutput},
    {.name = "zlib",
     .extensions = {".zlib", ".zz"},
     .best_ratio = 1032,
     .default_level = 6,
     .highest_level = 9,
     .is_header = IsZlibHeader,
     .make_decompressor = ZlibInput,
     .decompress_block = DecompressZlibBlock,
     .make_output = ZlibOutput},
    {.name = "zstd",
     .extensions = {".zst", ".zstd"},
     .best_ratio = 32 * kKiB,  // Four bytes can stand for a block of 128 KiB.
     .may_chain = true,
     .default_level = 3,
     .highest_level = 22,
     .is_header = IsZstdHeader,
     .make_decompressor = ZstdInput,
     .decompress_block = DecompressZstdBlock,
     .decompress_exactly = DecompressZstdExactly,
     .make_output = ZstdOutput},
    // These three are read only where a format names them, so they have no header or extension.
    {.name = "brotli",
     .best_ratio = 8 * kMiB,  // A few bytes can stand for a copy of 16 MiB.
     .may_chain = true,
     .make_decompressor = BrotliInput,
     .decompress_exactly = DecompressBrotliExactly},
    {.name = "bzip2",
     .best_ratio = 8 * kMiB,  // A block of about 30 bytes can stand for 45 MB.
     .may_chain = true,
     .make_decompressor = Bzip2Input},
    {.name = "snappy",
     .best_ratio = kBestSnappyRatio,
     .may_chain = true,
     .make_decompressor = SnappyInput,
     .decompress_exactly = DecompressSnappyExactly},
};

std::optional<Compression> FindCodec(const std::function<bool(const Codec&)>& matches) {
  const Codec* const found = std::ranges::find_if(kCodecs, matches);
  if (found == std::end(kCodecs)) return std::nullopt;
  return static_cast<Compression>(found - kCodecs);
}

/// Stage() may be called only once.
class MemoryOutput final : public Output {
 public:
  explicit MemoryOutput(Buffer& bytes) : bytes_(bytes) {}
  void Write(Bytes bytes) override { bytes_.Append(bytes); }
  void Stage(Bytes trailer, bool /*last*/) override { bytes_.Append(trailer); }
  void Publish(const std::string& /*path*/) override {}

 private:
  Buffer& bytes_;
};

}  // namespace

const Codec& CodecOf(Compression compression) {
  assert(static_cast<size_t>(compression) < std::size(kCodecs));
  return kCodecs[static_cast<size_t>(compression)];
}

Compression CompressionOfNumber(uint64_t number) {
  if (number >= std::size(kCodecs)) Corrupt("no compression has the number {}", number);
  return static_cast<Compression>(number);
}

std::optional<Compression> FindCompression(std::string_view name) {
  return FindCodec([&](const Codec& codec) { return codec.name == name; });
}

Compression ParseCompression(std::string_view name) {
  const std::optional<Compression> found = FindCompression(name);
  if (found && (found == Compression::kNone || CodecOf(*found).make_output)) return *found;
  WrongCall("compression must be none, gzip, zlib or zstd for this format, not '{}'", name);
}

Compression CompressionOfName(const std::string& path) {
  const std::string name = Lowercase(path);
  const auto ends_name = [&](std::string_view end) { return !end.empty() && name.ends_with(end); };
  const auto matches = [&](const Codec& codec) {
    return std::ranges::any_of(codec.extensions, ends_name);
  };
  return FindCodec(matches).value_or(Compression::kNone);
}

Compression SniffCompression(Bytes head) {
  // zlib's header is only two bytes, which can also begin a skippable zstd frame.
  if (IsZstdHeader(head)) return Compression::kZstd;
  const auto matches = [&](const Codec& codec) { return codec.is_header && codec.is_header(head); };
  return FindCodec(matches).value_or(Compression::kNone);
}

std::optional<size_t> DecompressBlock(Compression compression, Bytes block, Buffer& out,
                                      const AfterStep& after_step) {
  assert(CodecOf(compression).decompress_block != nullptr);
  return CodecOf(compression).decompress_block(block, out, after_step);
}

void DecompressExactly(Compression compression, Bytes block, std::span<uint8_t> out) {
  const Codec& codec = CodecOf(compression);
  assert(codec.decompress_exactly != nullptr);
  if (!codec.decompress_exactly(block, out)) {
    Corrupt("a {} block is broken, or does not hold the {} bytes that it should", codec.name,
            out.size());
  }
}

Buffer CompressBlock(Compression compression, Bytes content, int level) {
  Buffer block;
  const auto out = Compressed(std::make_unique<MemoryOutput>(block), compression, level);
  out->Write(content);
  out->Stage({}, true);
  return block;
}

std::unique_ptr<Output> Compressed(std::unique_ptr<Output> out, Compression compression,
                                   std::optional<int> level) {
  if (compression == Compression::kNone) return out;
  const Codec& codec = CodecOf(compression);
  assert(codec.make_output != nullptr);
  return codec.make_output(std::move(out), level.value_or(codec.default_level));
}

std::unique_ptr<Output> CreateOutput(const std::string& path, const StorageOptions& storage,
                                     Compression compression) {
  return Compressed(FileSystemFor(path, storage)->Create(path), compression);
}

}  // namespace recordmill
