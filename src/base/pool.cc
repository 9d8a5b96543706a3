#include "base/pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>
#include <vector>

#include "base/bytes.h"
#include "base/threads.h"

namespace recordmill {
namespace {

// Pooling would hide overruns and stale pointers from the sanitizers.
#if defined(RECORDMILL_SANITIZE)
constexpr bool kPooling = false;
#else
constexpr bool kPooling = true;
#endif

constexpr size_t kPage = 4 * kKiB;
constexpr size_t kHugePage = 2 * kMiB;
constexpr size_t kArena = 32 * kMiB;
// A default window and its batches, so that a new loader for each epoch finds them too.
constexpr size_t kIdleWithoutUsers = 320 * kMiB;
constexpr size_t kSlackOverPeak = 32 * kMiB;

uint8_t* Map(size_t size) {
  void* at = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (at == MAP_FAILED) return nullptr;
  // Huge pages fill several times faster, and spare the TLB when a window is read in random order.
  madvise(at, size, MADV_HUGEPAGE);
  return static_cast<uint8_t*>(at);
}

class Pool {
 public:
  uint8_t* Take(size_t size) {
    const MutexLock lock(mutex_);
    uint8_t* block = Reuse(size);
    if (block == nullptr) {
      TrimTo(std::max(peak_, in_use_ + size) + kSlackOverPeak - in_use_ - size);
      block = Fresh(size);
    }
    if (block == nullptr) {
      TrimTo(0);
      block = Fresh(size);
    }
    if (block != nullptr) AddInUse(size);
    return block;
  }

  void Return(uint8_t* block, size_t size) {
    const MutexLock lock(mutex_);
    in_use_ -= size;
    idle_ += size;
    Class& blocks = classes_[size];
    blocks.idle.push_back(block);
    blocks.last_used = ++clock_;
    if (users_ == 0) TrimTo(kIdleWithoutUsers);
  }

  uint8_t* Extend(uint8_t* block, size_t size, size_t larger) {
    const MutexLock lock(mutex_);
    if (!classes_[larger].idle.empty()) return nullptr;
    void* const moved = mremap(block, size, larger, MREMAP_MAYMOVE);
    if (moved == MAP_FAILED) return nullptr;
    AddInUse(larger - size);
    return static_cast<uint8_t*>(moved);
  }

  void ChangeUsers(int change) {
    const MutexLock lock(mutex_);
    users_ += change;
    if (users_ > 0) return;
    TrimTo(kIdleWithoutUsers);
    peak_ = in_use_;
  }

 private:
  struct Class {
    std::vector<uint8_t*> idle;  // The last one is the likeliest to be in the CPU's cache.
    uint64_t last_used = 0;
  };

  void AddInUse(size_t size) REQUIRES(mutex_) {
    in_use_ += size;
    peak_ = std::max(peak_, in_use_);
  }

  uint8_t* Reuse(size_t size) REQUIRES(mutex_) {
    std::vector<uint8_t*>& idle = classes_[size].idle;
    if (idle.empty()) return nullptr;
    uint8_t* block = idle.back();
    idle.pop_back();
    idle_ -= size;
    return block;
  }

  /// Blocks are cut from arenas so that those under 2 MiB lie on huge pages too.
  uint8_t* Fresh(size_t size) REQUIRES(mutex_) {
    if (size >= 4 * kHugePage) return Map(size);
    if (size > arena_left_) {
      if (arena_left_ > 0) munmap(arena_, arena_left_);
      arena_ = Map(kArena);
      arena_left_ = arena_ != nullptr ? kArena : 0;
      if (arena_ == nullptr) return nullptr;
    }
    arena_ += size;
    arena_left_ -= size;
    return arena_ - size;
  }

  /// Unmaps idle blocks, from the size class that has gone unused for longest.
  void TrimTo(size_t idle) REQUIRES(mutex_) {
    while (idle_ > idle) {
      auto oldest = std::ranges::min_element(classes_, {}, [](const auto& entry) {
        return entry.second.idle.empty() ? UINT64_MAX : entry.second.last_used;
      });
      munmap(Reuse(oldest->first), oldest->first);
    }
  }

  BriefMutex mutex_;
  std::map<size_t, Class> classes_ GUARDED_BY(mutex_);
  uint8_t* arena_ GUARDED_BY(mutex_) = nullptr;  // The part that no block has been cut from yet.
  size_t arena_left_ GUARDED_BY(mutex_) = 0;
  size_t in_use_ GUARDED_BY(mutex_) = 0;  // This and the next two are in bytes.
  size_t idle_ GUARDED_BY(mutex_) = 0;
  size_t peak_ GUARDED_BY(mutex_) = 0;
  uint64_t clock_ GUARDED_BY(mutex_) = 0;  // Counts the calls of Return().
  int users_ GUARDED_BY(mutex_) = 0;
};

}  // namespace

size_t BlockSize(size_t size) {
  if (!kPooling || size < kSmallestPooled) return size;
  const size_t step = std::max(std::bit_floor(size) / 8, kPage);
  return CeilDiv(size, step) * step;
}

uint8_t* TakeBlock(size_t size) {
  if (!kPooling || size < kSmallestPooled) return static_cast<uint8_t*>(std::malloc(size));
  return Immortal<Pool>().Take(size);
}

void ReturnBlock(uint8_t* block, size_t size) {
  if (!kPooling || size < kSmallestPooled) return std::free(block);
  Immortal<Pool>().Return(block, size);
}

uint8_t* ExtendBlock(uint8_t* block, size_t size, size_t larger) {
  return kPooling && size >= kArena ? Immortal<Pool>().Extend(block, size, larger) : nullptr;
}

void AddPoolUser() { Immortal<Pool>().ChangeUsers(1); }
void RemovePoolUser() { Immortal<Pool>().ChangeUsers(-1); }

}  // namespace recordmill
