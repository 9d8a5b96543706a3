#include "codecs/decompressor.h"

#include <array>

#include "codecs/inflater.h"
#include "codecs/zstd_input.h"

namespace recordmill {

std::string_view CompressionName(Compression compression) {
  constexpr std::array<std::string_view, 4> kNames = {"none", "gzip", "zlib", "zstd"};
  return kNames.at(static_cast<size_t>(compression));
}

Compression SniffCompression(Bytes head) {
  if (IsGzipHeader(head)) return Compression::kGzip;
  if (IsZstdHeader(head)) return Compression::kZstd;
  return IsZlibHeader(head) ? Compression::kZlib : Compression::kNone;
}

std::unique_ptr<Decompressor> MakeDecompressor(std::unique_ptr<Input> input,
                                               Compression compression, bool keep_points) {
  if (compression == Compression::kZstd) return ZstdInput(std::move(input), {}, keep_points);
  return std::make_unique<Inflater>(std::move(input), compression, keep_points);
}

std::unique_ptr<Decompressor> ResumeDecompressor(std::unique_ptr<Input> input,
                                                 Compression compression,
                                                 const RestartPoint& from) {
  if (compression == Compression::kZstd) return ZstdInput(std::move(input), from, false);
  return std::make_unique<Inflater>(std::move(input), compression, from);
}

}  // namespace recordmill
