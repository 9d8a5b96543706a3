#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>

#include "base/bytes.h"

namespace recordmill {

/// The two caches. They count and remove only their own files, so they may share a folder with each
/// other and with files of the user.
enum class CacheKind {
  kData,   ///< Each item is a folder of entries, and its name ends in ".rmcache".
  kIndex,  ///< Each item is a file, and its name ends in ".rmindex" or ".rmlengths".
};

struct CacheUsage {
  uint64_t bytes = 0;  ///< Each file is rounded up to 4 KiB.
  uint64_t files = 0;
};

CacheUsage MeasureCache(const std::string& folder, CacheKind kind);
/// Removes all of the cache's files, and returns what they took. Readers that are using them only
/// lose time. Throws kIo if a file cannot be removed.
CacheUsage ClearCache(const std::string& folder, CacheKind kind);

/// A local folder of limited size, which any number of processes fill without locks. Thread-safe.
///
/// An epoch reads everything once. Evicting the least recently used item would therefore always
/// evict what is needed next. So a full cache gives up only the items of *other* data: those that
/// this process has not pinned, and that nobody has used since this object was made. When there are
/// none left, it keeps what it has and takes nothing new.
///
/// The processes share a *ledger*, a file with one byte per 4 KiB of the cache. A writer reserves
/// room by appending to it, which is atomic. Killed writers and deleted files make the ledger too
/// long, so the folder is recounted before each process first writes, and whenever it seems full.
class CacheFolder {
 public:
  /// `folder` is an absolute path, and need not exist yet.
  CacheFolder(std::string folder, CacheKind kind, uint64_t limit);

  const std::string& path() const { return folder_; }
  uint64_t limit() const { return limit_; }

  /// Evicts other data if need be, and returns whether a file of `size` bytes would fit now.
  /// Throws kIo if the folder cannot be written.
  bool MakeRoom(uint64_t size) const;
  /// Publishes a file at `name`, which is an item or "ITEM/ENTRY". Returns false if there is no
  /// room. Throws kIo if the disk refuses. It leaves no part of the file behind.
  bool Add(const std::string& name, std::span<const Bytes> parts) const;
  /// Evicts at once if the folder holds more than the limit, which may have been lowered.
  void EnforceLimit() const;

  /// Records that an item is in use, which protects it from the readers that started earlier.
  void NoteUse(const std::string& item) const;
  /// While an owner is pinned, this process evicts none of the items named "OWNER.NUMBER.rmcache".
  /// Each Pin() needs one Unpin().
  void Pin(const std::string& owner) const;
  void Unpin(const std::string& owner) const;

 private:
  struct Shared;

  bool Fits(uint64_t size) const;
  bool TryAdd(const std::string& name, std::span<const Bytes> parts, uint64_t size) const;
  /// Recounts and evicts. Returns false if another process replaced the ledger meanwhile.
  bool Recount(uint64_t room_wanted) const;

  std::string folder_;
  CacheKind kind_;
  uint64_t limit_;
  std::chrono::system_clock::time_point made_at_;
  Shared* shared_;  // What all objects for this folder share in this process. It is never freed.
};

}  // namespace recordmill
