#include "io/cached_file.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cassert>
#include <filesystem>
#include <map>
#include <thread>
#include <utility>
#include <vector>

#include "base/buffer.h"
#include "base/checksum.h"
#include "base/fail.h"
#include "base/mutex.h"
#include "base/threads.h"
#include "io/cache_entry.h"
#include "io/cache_folder.h"
#include "io/cache_scan.h"
#include "io/local.h"

// Entries hold the very ranges that were fetched, so a rank downloads no more with a cache than
// without. To keep listings short, a file is divided into segments, each with a folder of its own.

namespace recordmill {
namespace {

constexpr uint64_t kSegment = 256 * kMiB;
constexpr uint64_t kLargestEntry = 2 * kMiB;
/// A cached range shorter than this, between two missing ones, is not worth a second request.
constexpr uint64_t kBytesPerRequest = 256 * kKiB;
constexpr uint64_t kDownloadStep = 16 * kMiB;

/// The ranges of one segment. None lies within another, so both their ends ascend.
using Ranges = std::vector<CachedRange>;

Ranges ListRanges(const std::string& folder) {
  Ranges all;
  std::error_code error;
  for (std::filesystem::directory_iterator it(folder, error), end; !error && it != end;
       it.increment(error)) {
    if (const auto range = CachedRange::FromName(it->path().filename())) all.push_back(*range);
  }
  std::ranges::sort(all, [](const CachedRange& a, const CachedRange& b) {
    return a.begin != b.begin ? a.begin < b.begin : a.end > b.end;
  });
  Ranges ranges;
  for (const CachedRange& range : all) {
    if (ranges.empty() || range.end > ranges.back().end) ranges.push_back(range);
  }
  return ranges;
}

/// Returns the range that holds the byte at `offset` and reaches furthest, or null.
const CachedRange* RangeAt(const Ranges& ranges, uint64_t offset) {
  const auto after = std::ranges::upper_bound(ranges, offset, {}, &CachedRange::begin);
  if (after == ranges.begin() || std::prev(after)->end <= offset) return nullptr;
  return &*std::prev(after);
}

/// The bytes from `offset` are missing. Returns where their request should stop, at most at `end`.
uint64_t EndOfGap(const Ranges& ranges, uint64_t offset, uint64_t end) {
  auto next = std::ranges::upper_bound(ranges, offset, {}, &CachedRange::begin);
  for (; next != ranges.end() && next->begin < end; ++next) {
    if (next->end >= end || next->size() >= kBytesPerRequest) return next->begin;
  }
  return end;
}

/// What this process remembers about each cache folder.
class KnownFolders {
 public:
  /// 80% of the space that is free or that the cache already has. It does not drift as that fills.
  uint64_t DefaultLimit(const std::string& folder) {
    {
      const MutexLock lock(mutex_);
      if (default_limits_.contains(folder)) return default_limits_[folder];
    }
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    const uint64_t free = std::filesystem::space(folder, error).available;
    // With no limit, the first write goes ahead and reports what is wrong with the folder.
    if (error) return UINT64_MAX;
    const uint64_t limit = (free + MeasureCache(folder, CacheKind::kData).bytes) / 5 * 4;
    const MutexLock lock(mutex_);
    return default_limits_[folder] = limit;
  }

  void WarnOnce(const std::string& folder, const Error& error) {
    {
      const MutexLock lock(mutex_);
      if (std::exchange(warned_[folder], true)) return;
    }
    Warn(fmt::format("the cache in {} cannot be written ({}), so data will be fetched again",
                     folder, error.detail()));
  }

 private:
  BriefMutex mutex_;
  std::map<std::string, uint64_t> default_limits_ GUARDED_BY(mutex_);
  std::map<std::string, bool> warned_ GUARDED_BY(mutex_);
};

class Cached final : public File {
 public:
  Cached(std::shared_ptr<const File> remote, const std::string& endpoint, CacheFolder folder)
      : File(remote->info()),
        remote_(std::move(remote)),
        folder_(std::move(folder)),
        key_(
            HashCombine(HashText(HashText(HashText(0, endpoint), path()), info().version), size())),
        owner_(fmt::format("{}.{:016x}", CacheLabel(path()), key_)) {
    folder_.Pin(owner_);
  }
  Cached(const Cached&) = delete;
  Cached& operator=(const Cached&) = delete;
  ~Cached() override { folder_.Unpin(owner_); }

  void ReadAt(uint64_t offset, std::span<uint8_t> out) const override {
    // Only the remote file can say what is wrong with a read past the end.
    if (offset + out.size() > size()) return remote_->ReadAt(offset, out);
    while (!out.empty()) {
      const size_t part = std::min<uint64_t>(out.size(), kSegment - offset % kSegment);
      ReadInSegment(offset, out.first(part));
      offset += part;
      out = out.subspan(part);
    }
  }

  // The version of all kept bytes has been confirmed, so only the others are in doubt.
  bool MayHaveChanged() const override { return passed_unconfirmed_ && remote_->MayHaveChanged(); }
  bool WasReplaced() const override { return remote_->WasReplaced(); }
  void AwaitStableVersion() const override { remote_->AwaitStableVersion(); }
  bool remote() const override { return true; }

 private:
  std::string ItemOf(uint64_t offset) const {
    return fmt::format("{}.{}.rmcache", owner_, offset / kSegment);
  }

  /// Returns the ranges of the segment at `offset`, as of the latest listing.
  std::shared_ptr<const Ranges> KnownRanges(uint64_t offset) const {
    const MutexLock lock(mutex_);
    std::shared_ptr<const Ranges>& known = ranges_by_segment_[offset / kSegment];
    if (!known) known = std::make_shared<Ranges>();
    return known;
  }

  std::shared_ptr<const Ranges> Relist(uint64_t offset) const {
    auto ranges = std::make_shared<Ranges>(ListRanges(JoinPath(folder_.path(), ItemOf(offset))));
    const MutexLock lock(mutex_);
    ranges_by_segment_[offset / kSegment] = ranges;
    return ranges;
  }

  void ReadInSegment(uint64_t offset, std::span<uint8_t> out) const {
    const std::string item = ItemOf(offset);
    folder_.NoteUse(item);
    std::shared_ptr<const Ranges> ranges = KnownRanges(offset);
    // Each remedy for missing bytes is tried once per read, the cheaper one first.
    bool relisted = false;
    bool may_download = !info().serves_ranges;
    while (!out.empty()) {
      const uint64_t end = offset + out.size();
      const CachedRange* range = RangeAt(*ranges, offset);
      const uint64_t stop = range ? std::min(range->end, end) : EndOfGap(*ranges, offset, end);
      assert(offset < stop && stop <= end);
      const std::span<uint8_t> part = out.first(stop - offset);
      if (range == nullptr || !ReadOrRemove(item, *range, offset, part)) {
        if (!std::exchange(relisted, true)) {
          ranges = Relist(offset);
          continue;
        }
        if (std::exchange(may_download, false)) {
          DownloadWhole();
          ranges = Relist(offset);
          continue;
        }
        Fetch(offset, part);
      }
      offset = stop;
      out = out.subspan(part.size());
    }
  }

  bool ReadOrRemove(const std::string& item, CachedRange range, uint64_t offset,
                    std::span<uint8_t> out) const {
    const std::string path = JoinPath(JoinPath(folder_.path(), item), range.Name());
    if (ReadEntry(path, key_, range, offset, out)) return true;
    unlink(path.c_str());
    return false;
  }

  void Fetch(uint64_t offset, std::span<uint8_t> out) const {
    if (!info().serves_ranges) {
      // The cache could not take the file, so this is as if there were none.
      passed_unconfirmed_ = true;
      return remote_->ReadAt(offset, out);
    }
    // Whole blocks keep tiny reads from making as many tiny files.
    const uint64_t begin = offset / kCacheBlock * kCacheBlock;
    const uint64_t end = std::min(CeilDiv(offset + out.size(), kCacheBlock) * kCacheBlock, size());
    Buffer fetched(end - begin);
    remote_->AwaitStableVersion();
    remote_->ReadAt(begin, {fetched.data(), fetched.size()});
    if (!Keep(begin, fetched.bytes())) passed_unconfirmed_ = true;
    std::copy_n(fetched.data() + (offset - begin), out.size(), out.data());
  }

  /// Stores bytes that have just been fetched, and returns whether all of them were stored.
  bool Keep(uint64_t offset, Bytes bytes) const {
    assert(offset / kSegment == (offset + bytes.size() - 1) / kSegment);
    // Entries are small beside the limit, or much of a small cache would stay empty.
    const uint64_t largest = std::clamp(folder_.limit() / 32, kCacheBlock, kLargestEntry);
    const uint64_t even_share = CeilDiv<uint64_t>(bytes.size(), CeilDiv(bytes.size(), largest));
    const uint64_t entry_size = CeilDiv(even_share, kCacheBlock) * kCacheBlock;
    if (!Quietly([&] { return folder_.MakeRoom(entry_size); })) return false;
    ConfirmRemoteVersion(*remote_);

    for (uint64_t done = 0; done < bytes.size(); done += entry_size) {
      const Bytes content = bytes.subspan(done, std::min(entry_size, bytes.size() - done));
      const CachedRange range{offset + done, offset + done + content.size()};
      const std::string checksums = EntryChecksums(key_, range.begin, content);
      const Bytes parts[] = {content, AsBytes(checksums)};
      const std::string name = JoinPath(ItemOf(offset), range.Name());
      if (!Quietly([&] { return folder_.Add(name, parts); })) return false;
    }
    return true;
  }

  /// Runs a step that writes to the folder. A failure becomes a warning, and the result false.
  bool Quietly(const std::function<bool()>& step) const {
    try {
      return step();
    } catch (const Error& error) {
      Immortal<KnownFolders>().WarnOnce(folder_.path(), error);
      return false;
    }
  }

  /// Reads a file whose server ignores ranges into the cache. Threads that come while one is doing
  /// that wait for it instead.
  void DownloadWhole() const {
    if (size() > folder_.limit() || did_not_fit_) return;
    const pid_t self = getpid();
    if (downloader_.exchange(self) == self) {
      while (downloader_ == self) {
        CheckInterrupt();
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
      }
      return;
    }
    try {
      remote_->AwaitStableVersion();
      Buffer block;
      for (uint64_t at = 0; at < size() && !did_not_fit_; at += block.size()) {
        block.Resize(std::min(kDownloadStep, size() - at));
        remote_->ReadAt(at, {block.data(), block.size()});
        did_not_fit_ = !KeepMissing(at, block.bytes());
      }
    } catch (...) {
      downloader_ = 0;
      throw;
    }
    downloader_ = 0;
  }

  /// Like Keep(), but passes over what the cache has already.
  bool KeepMissing(uint64_t offset, Bytes bytes) const {
    const std::shared_ptr<const Ranges> ranges = Relist(offset);
    const uint64_t end = offset + bytes.size();
    for (uint64_t at = offset; at < end;) {
      const CachedRange* range = RangeAt(*ranges, at);
      const uint64_t stop = range ? range->end : EndOfGap(*ranges, at, end);
      if (range == nullptr && !Keep(at, bytes.subspan(at - offset, stop - at))) return false;
      at = stop;
    }
    return true;
  }

  const std::shared_ptr<const File> remote_;
  const CacheFolder folder_;
  const uint64_t key_;
  const std::string owner_;  // The start of the names of this file's items.

  /// Whether a reader has been given bytes whose version was not confirmed.
  mutable std::atomic<bool> passed_unconfirmed_ = false;
  mutable std::atomic<pid_t> downloader_ = 0;  // The process that is in DownloadWhole(), or 0.
  mutable std::atomic<bool> did_not_fit_ = false;
  mutable BriefMutex mutex_;
  mutable std::map<uint64_t, std::shared_ptr<const Ranges>> ranges_by_segment_ GUARDED_BY(mutex_);
};

}  // namespace

std::shared_ptr<const File> CachedFile(std::shared_ptr<const File> remote,
                                       const std::string& endpoint, const StorageOptions& storage) {
  auto& known = Immortal<KnownFolders>();
  const std::string path = SystemPath(storage.cache, storage);
  const uint64_t limit = storage.cache_size ? *storage.cache_size : known.DefaultLimit(path);
  const CacheFolder folder(path, CacheKind::kData, limit);
  auto file = std::make_shared<Cached>(std::move(remote), endpoint, folder);
  try {
    folder.EnforceLimit();
  } catch (const Error& error) {
    known.WarnOnce(path, error);
  }
  return file;
}

std::string CacheLabel(const std::string& path) {
  const std::string without_query = IsUrl(path) ? path.substr(0, path.find('?')) : path;
  return BaseName(without_query).substr(0, 100);
}

}  // namespace recordmill
