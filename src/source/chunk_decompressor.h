#pragma once

#include <list>
#include <memory>
#include <optional>

#include "base/buffer.h"
#include "base/fail.h"
#include "base/mutex.h"
#include "codecs/decompressor.h"
#include "index/chunk_map.h"

namespace recordmill {

/// Decompresses the chunks of one data set. A decoder that has reached the end of a chained chunk
/// is parked there, so that the next chunk of the chain costs only its own bytes. That changes the
/// time that a load takes, never its result. Thread-safe, and usable after fork().
class ChunkDecompressor {
 public:
  struct Result {
    Buffer bytes;  ///< Fewer than the chunk has if `fault` is set.
    std::optional<BadData> fault{};
  };

  /// `extent` has a restart point. `chain_goes_on` says that a later chunk is chained to this one.
  Result Decompress(const std::shared_ptr<const File>& file, Compression compression,
                    const ChunkExtent& extent, bool chain_goes_on);

 private:
  struct Cursor {
    const File* file;
    uint64_t offset;  // Where the decoder stands, or will once its user has finished.
    int user;         // The process in which a thread is using it; 0 while it is parked.
    std::unique_ptr<Decompressor> decoder{};  // Null while it is in use.
    uint64_t memory = 0;
  };
  using Cursors = std::list<Cursor>;

  /// A decoder for one load, and the place that it holds in `cursors_` meanwhile.
  struct Lease {
    Cursors::iterator place;
    std::unique_ptr<Decompressor> decoder;  // Null if none stood between the point and the chunk.
    uint64_t offset;
  };

  /// Waits if the decoder that will come nearest is in use.
  Lease Borrow(const File& file, const ChunkExtent& extent);
  /// A lease with no decoder only gives up its place.
  void Return(Lease lease);

  BriefMutex mutex_;
  Cursors cursors_ GUARDED_BY(mutex_);  // The least recently used first.
};

}  // namespace recordmill
