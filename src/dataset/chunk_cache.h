#pragma once

#include <deque>
#include <span>
#include <unordered_map>

#include "base/mutex.h"
#include "columns/types.h"
#include "contracts/source.h"

namespace recordmill {

/// Random access to a Source, with the chunks that it has loaded whole. Thread-safe.
///
/// The last few of those stay, so that nearby reads do not decode them again. Where one row costs a
/// page or a whole chunk, and the data fits in memory, a chunk that is needed a second time stays
/// for good. So one pass from front to back holds little, and a random sampler decodes the data a
/// few times in all, rather than a page per row.
class ChunkCache {
 public:
  explicit ChunkCache(SourcePtr source) : source_(std::move(source)) {}

  /// As ReadRows().
  BatchPtr Read(std::span<const Pick> picks, bool may_skip);

 private:
  struct Entry {
    ChunkPtr data;  ///< Null unless the chunk is recent, or kept for good.
    bool loaded_before = false;
    uint64_t spent = 0;  ///< Bytes of pages that were decoded for single rows.
  };

  ChunkPtr Fetch(int64_t chunk, bool cached_only, bool may_keep);
  void Add(int64_t chunk, const ChunkPtr& data, bool keep);
  /// Whether single rows are being read one after another, so that the rest of the chunk is next.
  bool IsWalk(const Pick& pick);
  /// Books what these rows cost, for data that can be kept.
  void NoteSpending(std::span<const Pick> picks);
  /// Books the same for data that is too large, and warns once that has become a waste.
  void NoteWaste(size_t rows);

  const SourcePtr source_;

  BriefMutex mutex_;
  std::unordered_map<int64_t, Entry> entries_ GUARDED_BY(mutex_);
  std::deque<int64_t> recent_
      GUARDED_BY(mutex_);  // The chunks that are held but not kept, the oldest first.
  uint64_t recent_bytes_ GUARDED_BY(mutex_) = 0;
  int64_t last_row_ GUARDED_BY(mutex_) = 0;
  int64_t walked_ GUARDED_BY(mutex_) = 0;
  uint64_t reads_ GUARDED_BY(mutex_) = 0;  // Of data that is too large.
};

}  // namespace recordmill
