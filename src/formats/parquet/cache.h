#pragma once

#include <list>
#include <map>
#include <memory>

#include "base/mutex.h"
#include "formats/parquet/footer.h"

namespace recordmill::pq {

/// Keeps what was worked out for the column chunks used last, up to a size. Thread-safe.
template <typename T>
class ColumnCache {
 public:
  explicit ColumnCache(size_t most_bytes) : most_bytes_(most_bytes) {}

  /// Null if it is not there.
  std::shared_ptr<const T> Find(const ColumnChunk& column) {
    const MutexLock lock(mutex_);
    const auto found = places_.find(&column);
    if (found == places_.end()) return nullptr;
    entries_.splice(entries_.end(), entries_, found->second);
    return found->second->value;
  }

  void Add(const ColumnChunk& column, std::shared_ptr<const T> value, size_t bytes) {
    bytes += kOverhead;
    std::list<Entry> evicted;  // Freed once the lock is released.
    const MutexLock lock(mutex_);
    if (bytes > most_bytes_ || places_.contains(&column)) return;
    places_[&column] = entries_.insert(entries_.end(), {&column, std::move(value), bytes});
    for (bytes_ += bytes; bytes_ > most_bytes_; bytes_ -= evicted.back().bytes) {
      places_.erase(entries_.front().column);
      evicted.splice(evicted.end(), entries_, entries_.begin());
    }
  }

 private:
  static constexpr size_t kOverhead = 256;

  struct Entry {
    const ColumnChunk* column;
    std::shared_ptr<const T> value;
    size_t bytes;
  };

  size_t most_bytes_;
  BriefMutex mutex_;
  size_t bytes_ GUARDED_BY(mutex_) = 0;
  std::list<Entry> entries_ GUARDED_BY(mutex_);  // The least recently used comes first.
  std::map<const ColumnChunk*, typename std::list<Entry>::iterator> places_ GUARDED_BY(mutex_);
};

}  // namespace recordmill::pq
