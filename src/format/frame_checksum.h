#pragma once

#include <cstdint>

#include "base/bytes.h"

namespace recordmill {

/// A Framing derives from this too if its frames state the CRC-32C of most of their bytes. The
/// indexer then need not go over those a second time for the checksum of a chunk.
class FrameChecksum {
 public:
  virtual ~FrameChecksum() = default;
  /// Equals Crc32c(frame, so_far), for a frame that Unpack() has accepted.
  virtual uint32_t ExtendCrc32c(Bytes frame, uint32_t so_far) const = 0;
};

}  // namespace recordmill
