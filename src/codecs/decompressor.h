#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/bytes.h"
#include "io/input.h"

namespace recordmill {

/// What wraps a whole file. Stored indexes hold these numbers.
enum class Compression : uint8_t { kNone, kGzip, kZlib, kZstd };

std::string_view CompressionName(Compression compression);

/// Judges by the first bytes alone. A plain record file can start the same way, so ask its format
/// first.
Compression SniffCompression(Bytes head);

/// A place at which decompressing can start: a deflate block, or a zstd frame.
struct RestartPoint {
  uint64_t bit = 0;     ///< In the file.
  uint64_t offset = 0;  ///< In the decompressed stream.
  std::string window;   ///< For deflate: up to 32 KiB of output before it.
};

/// The content of compressed members or frames that lie end to end, with their checksums verified.
/// After Read() has thrown BadData, it goes on with the next one that it can find.
class Decompressor : public Input {
 public:
  /// The last point at or before `offset`, which has been read and not released. Needs
  /// `keep_points`.
  virtual const RestartPoint& PointBefore(uint64_t offset) = 0;
  /// A place in the file by which all output so far is determined.
  virtual uint64_t consumed() const = 0;
  /// Where a point can be far from the next: the most history that decoding has had to hold, in
  /// bytes. 0 for a codec that has points all along.
  virtual uint64_t history() const { return 0; }
};

/// `input` starts at the file's start. `compression` is not kNone.
std::unique_ptr<Decompressor> MakeDecompressor(std::unique_ptr<Input> input,
                                               Compression compression, bool keep_points = false);
/// `input` starts at byte from.bit / 8.
std::unique_ptr<Decompressor> ResumeDecompressor(std::unique_ptr<Input> input,
                                                 Compression compression, const RestartPoint& from);

}  // namespace recordmill
