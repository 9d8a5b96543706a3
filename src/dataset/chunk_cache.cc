#include "dataset/chunk_cache.h"

#include <atomic>

#include "base/machine.h"
#include "base/mutex.h"
#include "source/gather.h"

namespace recordmill {
namespace {

constexpr uint64_t kMostRecentBytes = 32 * kMiB;
constexpr size_t kMostRecentChunks = 64;
constexpr int64_t kSequentialAfterReads = 8;
/// This many random reads mean that a sampler is at work, not that someone is looking at the data.
constexpr uint64_t kWarnAfterReads = 256;

/// The largest data whose chunks may be pinned. The memory limit is cached, since every read needs
/// it.
uint64_t MostPinnedBytes() {
  static std::atomic<uint64_t> limit = 0;
  if (limit == 0) limit = MemoryLimit();
  return limit / 4;
}

/// Other ranks and DataLoader workers pin chunks too, so all stop once half the memory is in use.
bool HasRoomFor(uint64_t bytes) { return AvailableMemory() > bytes + 2 * MostPinnedBytes(); }

}  // namespace

BatchPtr ChunkCache::Read(std::span<const Pick> picks, bool may_skip) {
  const bool costly = !picks.empty() && !ReadsRowsAlone(*source_);
  const bool may_pin = costly && source_->chunks().total_bytes() <= MostPinnedBytes();
  const bool sequential = picks.size() == 1 && IsSequential(picks[0]);
  const auto fetch = [&](int64_t chunk, bool cached_only) {
    return Fetch(chunk, cached_only && !sequential, may_pin);
  };
  BatchPtr batch = ReadRows(*source_, picks, may_skip, fetch).batch;
  if (may_pin) {
    CountPageBytes(picks);
  } else if (costly && picks.front().chunk != picks.back().chunk) {
    CountCostlyRead(picks.size());
  }
  return batch;
}

ChunkPtr ChunkCache::Fetch(int64_t chunk, bool cached_only, bool may_pin) {
  const uint64_t bytes = source_->chunks().bytes(chunk);
  Entry entry;
  {
    const MutexLock lock(mutex_);
    if (const auto found = entries_.find(chunk); found != entries_.end()) entry = found->second;
  }
  if (entry.data) return entry.data;
  // Once its single rows have cost as much as the whole chunk, loading it at most doubles the cost.
  const bool paid_for = entry.page_bytes_read >= bytes;
  if (cached_only && !paid_for) return nullptr;
  const bool pin = may_pin && entry.loaded_before && HasRoomFor(bytes);
  ChunkPtr loaded = source_->Load(chunk);
  // Damage elsewhere in the chunk must not take rows that can be read alone.
  const bool usable = !cached_only || !loaded->lost();
  Add(chunk, usable ? loaded : nullptr, pin);
  return usable ? loaded : nullptr;
}

void ChunkCache::Add(int64_t chunk, const ChunkPtr& data, bool pin) {
  const ChunkTable& table = source_->chunks();
  const bool remembers = table.total_bytes() <= MostPinnedBytes();
  // Declared before the lock, so that these are freed after it is released.
  std::vector<ChunkPtr> evicted;
  const MutexLock lock(mutex_);
  Entry& entry = entries_[chunk];
  if (entry.data) return;  // Another thread has loaded it meanwhile.
  entry = {.data = data, .loaded_before = true};
  if (!data || pin) return;
  recent_.push_back(chunk);
  recent_bytes_ += table.bytes(chunk);
  while (recent_.size() > kMostRecentChunks ||
         (recent_.size() > 1 && recent_bytes_ > kMostRecentBytes)) {
    const int64_t oldest = recent_.front();
    recent_.pop_front();
    recent_bytes_ -= table.bytes(oldest);
    evicted.push_back(std::move(entries_[oldest].data));
    if (!remembers) entries_.erase(oldest);
  }
}

bool ChunkCache::IsSequential(const Pick& pick) {
  const int64_t row = source_->chunks().first_row(pick.chunk) + pick.row;
  const MutexLock lock(mutex_);
  sequential_reads_ = row == last_row_ + 1 ? sequential_reads_ + 1 : 0;
  last_row_ = row;
  return sequential_reads_ >= kSequentialAfterReads;
}

void ChunkCache::CountPageBytes(std::span<const Pick> picks) {
  const uint64_t page_bytes = source_->costs().page_bytes;
  std::unordered_map<int64_t, uint64_t> page_bytes_read;
  for (const Pick& pick : picks) page_bytes_read[pick.chunk] += page_bytes;
  const MutexLock lock(mutex_);
  for (const auto& [chunk, bytes] : page_bytes_read) {
    if (Entry& entry = entries_[chunk]; !entry.data) entry.page_bytes_read += bytes;
  }
}

void ChunkCache::CountCostlyRead(size_t rows) {
  {
    const MutexLock lock(mutex_);
    if (++costly_reads_ != kWarnAfterReads) return;
  }
  Warn(
      fmt::format("each of these {} random rows costs a whole page or chunk, and {} of data is too "
                  "much to keep in memory; batches(shuffle=True) reads it far faster than a "
                  "random sampler",
                  rows, HumanBytes(source_->chunks().total_bytes())));
}

}  // namespace recordmill
