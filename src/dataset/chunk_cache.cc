#include "dataset/chunk_cache.h"

#include "base/machine.h"
#include "base/threads.h"
#include "source/gather.h"

namespace recordmill {
namespace {

constexpr uint64_t kMostRecentBytes = 32 * kMiB;
constexpr size_t kMostRecentChunks = 64;
constexpr int64_t kStepsOfAWalk = 8;
/// So many random reads are a sampler at work, not a look at the data.
constexpr uint64_t kReadsOfASampler = 256;

/// Data up to this size may be kept. The limit is read once, since each call would need it.
uint64_t MostKept() {
  static std::atomic<uint64_t> limit = 0;
  if (limit == 0) limit = MemoryLimit();
  return limit / 4;
}

/// Other ranks and a DataLoader's workers keep chunks too, so all stop when half the memory is
/// gone.
bool HasRoomFor(uint64_t bytes) { return AvailableMemory() > bytes + 2 * MostKept(); }

}  // namespace

BatchPtr ChunkCache::Read(std::span<const Pick> picks, bool may_skip) {
  const bool costly = !picks.empty() && !ReadsRowsAlone(*source_);
  const bool may_keep = costly && source_->chunks().total_bytes() <= MostKept();
  const bool walking = picks.size() == 1 && IsWalk(picks[0]);
  const auto fetch = [&](int64_t chunk, bool cached_only) {
    return Fetch(chunk, cached_only && !walking, may_keep);
  };
  BatchPtr batch = ReadRows(*source_, picks, may_skip, fetch).batch;
  if (may_keep) {
    NoteSpending(picks);
  } else if (costly && picks.front().chunk != picks.back().chunk) {
    NoteWaste(picks.size());
  }
  return batch;
}

ChunkPtr ChunkCache::Fetch(int64_t chunk, bool cached_only, bool may_keep) {
  const uint64_t bytes = source_->chunks().bytes(chunk);
  Entry entry;
  {
    const MutexLock lock(mutex_);
    if (const auto found = entries_.find(chunk); found != entries_.end()) entry = found->second;
  }
  if (entry.data) return entry.data;
  // Once single rows have cost as much as the chunk, loading it at most doubles that.
  const bool paid_for = entry.spent >= bytes;
  if (cached_only && !paid_for) return nullptr;
  const bool keep = may_keep && entry.loaded_before && HasRoomFor(bytes);
  ChunkPtr loaded = source_->Load(chunk);
  // Damage elsewhere in the chunk must not take rows that can be read alone.
  const bool usable = !cached_only || !loaded->lost();
  Add(chunk, usable ? loaded : nullptr, keep);
  return usable ? loaded : nullptr;
}

void ChunkCache::Add(int64_t chunk, const ChunkPtr& data, bool keep) {
  const ChunkTable& table = source_->chunks();
  const bool remembers = table.total_bytes() <= MostKept();
  std::vector<ChunkPtr> evicted;  // Freed after the lock, since that takes others.
  const MutexLock lock(mutex_);
  Entry& entry = entries_[chunk];
  if (entry.data) return;  // Another thread has loaded it meanwhile.
  entry = {.data = data, .loaded_before = true};
  if (!data || keep) return;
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

bool ChunkCache::IsWalk(const Pick& pick) {
  const int64_t row = source_->chunks().first_row(pick.chunk) + pick.row;
  const MutexLock lock(mutex_);
  walked_ = row == last_row_ + 1 ? walked_ + 1 : 0;
  last_row_ = row;
  return walked_ >= kStepsOfAWalk;
}

void ChunkCache::NoteSpending(std::span<const Pick> picks) {
  const uint64_t page_bytes = source_->costs().page_bytes;
  std::unordered_map<int64_t, uint64_t> spent;
  for (const Pick& pick : picks) spent[pick.chunk] += page_bytes;
  const MutexLock lock(mutex_);
  for (const auto& [chunk, bytes] : spent) {
    if (Entry& entry = entries_[chunk]; !entry.data) entry.spent += bytes;
  }
}

void ChunkCache::NoteWaste(size_t rows) {
  {
    const MutexLock lock(mutex_);
    if (++reads_ != kReadsOfASampler) return;
  }
  Warn(
      fmt::format("each of these {} random rows costs a whole page or chunk, and {} of data is too "
                  "much to keep in memory; batches(shuffle=True) reads it far faster than a "
                  "random sampler",
                  rows, HumanBytes(source_->chunks().total_bytes())));
}

}  // namespace recordmill
