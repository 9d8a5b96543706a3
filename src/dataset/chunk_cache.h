#pragma once

#include <deque>
#include <span>
#include <unordered_map>

#include "base/mutex.h"
#include "columns/types.h"
#include "contracts/source.h"

namespace recordmill {

/// Reads rows of a Source at random, and caches the chunks that it loads whole. Thread-safe.
///
/// The most recent chunks stay in memory, so that reads of nearby rows do not decode them again. If
/// one row costs a page or a whole chunk, and the data fits in memory, a chunk that is needed a
/// second time is *pinned*: it stays for good. So one pass from front to back holds little, while a
/// random sampler decodes the data a few times in all instead of one page per row.
class ChunkCache {
 public:
  explicit ChunkCache(SourcePtr source) : source_(std::move(source)) {}

  /// Reads rows as ReadRows() in source/gather.h does.
  BatchPtr Read(std::span<const Pick> picks, bool may_skip);

 private:
  struct Entry {
    /// Null unless the chunk is recent or pinned.
    ChunkPtr data;
    bool loaded_before = false;
    /// The bytes of pages that were decoded to read single rows of this chunk.
    uint64_t page_bytes_read = 0;
  };

  ChunkPtr Fetch(int64_t chunk, bool cached_only, bool may_pin);
  void Add(int64_t chunk, const ChunkPtr& data, bool pin);
  /// Notes a read of one row. Returns whether rows are being read one after another, in which case
  /// the rest of the chunk will be needed next.
  bool IsSequential(const Pick& pick);
  /// For data that may be pinned: adds what these rows cost to their chunks' entries.
  void CountPageBytes(std::span<const Pick> picks);
  /// For data that is too large to pin: counts a read, and warns once there have been many.
  void CountCostlyRead(size_t rows);

  const SourcePtr source_;

  BriefMutex mutex_;
  std::unordered_map<int64_t, Entry> entries_ GUARDED_BY(mutex_);
  /// The chunks that are held but not pinned, oldest first, and the sum of their weights.
  std::deque<int64_t> recent_ GUARDED_BY(mutex_);
  uint64_t recent_bytes_ GUARDED_BY(mutex_) = 0;
  /// The last row that was read alone, and how many such reads in a row each took the next row.
  int64_t last_row_ GUARDED_BY(mutex_) = 0;
  int64_t sequential_reads_ GUARDED_BY(mutex_) = 0;
  /// The number of random reads of data that is too large to pin.
  uint64_t costly_reads_ GUARDED_BY(mutex_) = 0;
};

}  // namespace recordmill
