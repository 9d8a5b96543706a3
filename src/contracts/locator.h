#pragma once

#include <cstdint>
#include <optional>

namespace recordmill {

/// Where one frame lies, according to a table in the file.
struct StoredFrame {
  uint64_t offset = 0;
  uint64_t size = 0;      ///< These bytes are passed to Framing::Unpack() when a row is read.
  uint64_t payloads = 1;  ///< Each payload is one row.
  /// The total size of the payloads, if the frame is compressed. It counts in a chunk's weight.
  uint64_t decoded_size = 0;
};

/// Lists the frames of one shard from offsets that the file stores, so that the shard is indexed
/// without reading its records. A format that has no locator is indexed by scanning. Such an index
/// is cheap, and is not cached. One thread at a time.
class Locator {
 public:
  virtual ~Locator() = default;

  /// Returns the next frame that holds rows, in the order of the file, or nullopt after the last.
  /// The caller checks that frames ascend and lie within the file. If they do not, or if this
  /// throws BadData, the shard is scanned instead, and the scan reports the damage.
  virtual std::optional<StoredFrame> NextFrame() = 0;
};

}  // namespace recordmill
