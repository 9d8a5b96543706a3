#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/bytes.h"
#include "base/wire.h"
#include "codecs/compression.h"
#include "io/input.h"

namespace recordmill {

/// A place in a compressed file at which decompressing can start, together with whatever the codec
/// needs in order to start there. Callers only store it and hand it back.
class RestartPoint {
 public:
  /// A point at which the codec needs no state, such as the start of a zstd frame.
  explicit RestartPoint(uint64_t file_offset = 0, uint64_t offset = 0)
      : file_bit_(file_offset * 8), offset_(offset) {}

  /// The first byte of the file that must be read.
  uint64_t file_offset() const { return file_bit_ / 8; }
  /// The offset in the decompressed stream at which the output then begins.
  uint64_t offset() const { return offset_; }

  /// Serialises the point, together with the file offset at which reading from it can stop.
  void AppendTo(std::string& out, uint64_t file_end) const;
  /// The inverse of AppendTo(), which throws BadData. Unpacking the codec's state takes time, so a
  /// caller that only wants the offsets passes false for `with_state`.
  static RestartPoint Parse(ByteReader& in, bool with_state, uint64_t& file_end);

 private:
  friend class Inflater;

  uint64_t file_bit_;  // A deflate block can start in the middle of a byte.
  uint64_t offset_;
  std::string history_;  // The output before the point that later data may refer to.
};

/// Reads the content of a compressed file, and verifies its checksums. The file may hold several
/// gzip members or zstd frames end to end. After Read() has thrown BadData, the next call goes on
/// with the next member or frame that can be found.
class Decompressor : public Input {
 public:
  /// The last restart point at or before `offset`, which must have been read and not yet released.
  /// The decompressor must have been made with `keep_points`.
  virtual const RestartPoint& PointBefore(uint64_t offset) = 0;
  /// A file offset such that the bytes before it determine all the output so far.
  virtual uint64_t consumed() const = 0;
  /// The most memory that earlier output has taken in the decompressor, in bytes. It is positive
  /// for a codec that may chain, and 0 for any other.
  virtual uint64_t history() const { return 0; }
};

/// `input` starts at the beginning of the file. `compression` must not be kNone.
inline std::unique_ptr<Decompressor> MakeDecompressor(std::unique_ptr<Input> input,
                                                      Compression compression,
                                                      bool keep_points = false) {
  return CodecOf(compression).make_decompressor(std::move(input), nullptr, keep_points);
}

/// `input` starts at from.file_offset(). Starting inside a gzip member bypasses that member's
/// checksum, so the caller must check the output in some other way.
inline std::unique_ptr<Decompressor> ResumeDecompressor(std::unique_ptr<Input> input,
                                                        Compression compression,
                                                        const RestartPoint& from) {
  return CodecOf(compression).make_decompressor(std::move(input), &from, false);
}

}  // namespace recordmill
