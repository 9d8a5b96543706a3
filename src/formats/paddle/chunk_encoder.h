#pragma once

#include "base/buffer.h"
#include "codecs/compression.h"
#include "io/output.h"
#include "recordmill/paddle.h"

namespace recordmill::paddle {

/// Gathers records into one chunk.
class ChunkEncoder {
 public:
  /// Throws kInvalidArgument for a codec that the dialect lacks.
  ChunkEncoder(PaddleDialect dialect, PaddleCodec codec,
               int level = CodecOf(Compression::kGzip).default_level);

  uint64_t records() const { return records_; }
  /// Without their length prefixes.
  uint64_t record_bytes() const { return body_.size() - records_ * sizeof(uint32_t); }

  void Add(Bytes record);
  /// The whole chunk, or nothing if there is no record. The encoder is then empty again.
  Buffer Finish();

 private:
  void AppendCompressed(Buffer& out) const;

  PaddleDialect dialect_;
  PaddleCodec codec_;
  int level_;
  Buffer body_;
  uint64_t records_ = 0;
};

}  // namespace recordmill::paddle
