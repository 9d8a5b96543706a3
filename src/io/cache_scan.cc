#include "io/cache_scan.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <functional>

#include "base/fail.h"
#include "io/file.h"

namespace recordmill {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::system_clock;

/// A live writer touches its draft far more often than this.
constexpr std::chrono::minutes kOldestDraft{1};

Clock::time_point TimeOf(const timespec& time) {
  return Clock::time_point(std::chrono::seconds(time.tv_sec) +
                           std::chrono::nanoseconds(time.tv_nsec));
}

uint64_t BytesOf(const struct stat& status) {
  return CeilDiv<uint64_t>(status.st_size, kCacheBlock) * kCacheBlock;
}

/// Links are not followed, so nothing outside the folder is ever counted or removed.
void ForEachChild(const std::string& folder,
                  const std::function<void(const std::string&, const struct stat&)>& visit) {
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    struct stat status{};
    if (lstat(it->path().c_str(), &status) == 0) visit(it->path().string(), status);
  }
}

}  // namespace

std::string WorkFolderOf(const std::string& folder, CacheKind kind) {
  return JoinPath(folder, kind == CacheKind::kData ? ".recordmill-data" : ".recordmill-index");
}

std::string LedgerOf(const std::string& folder, CacheKind kind) {
  return JoinPath(WorkFolderOf(folder, kind), "ledger");
}

std::vector<CacheItem> ScanItems(const std::string& folder, CacheKind kind) {
  std::vector<CacheItem> items;
  ForEachChild(folder, [&](const std::string& path, const struct stat& status) {
    CheckInterrupt();
    if (kind == CacheKind::kData && S_ISDIR(status.st_mode) && path.ends_with(".rmcache")) {
      CacheItem item{BaseName(path), TimeOf(status.st_mtim), {}};
      ForEachChild(path, [&](const std::string& entry, const struct stat& entry_status) {
        item.files.push_back({entry, BytesOf(entry_status)});
      });
      items.push_back(std::move(item));
    }
    const bool index = path.ends_with(".rmindex") || path.ends_with(".rmlengths");
    if (kind == CacheKind::kIndex && S_ISREG(status.st_mode) && index) {
      items.push_back({BaseName(path), TimeOf(status.st_atim), {{path, BytesOf(status)}}});
    }
  });
  std::ranges::sort(items, {}, &CacheItem::last_use);
  return items;
}

uint64_t SweepDrafts(const std::string& folder, CacheKind kind) {
  const std::string ledger = LedgerOf(folder, kind);
  uint64_t bytes = 0;
  ForEachChild(WorkFolderOf(folder, kind), [&](const std::string& path, const struct stat& status) {
    if (path == ledger) return;
    const bool abandoned = TimeOf(status.st_mtim) < Clock::now() - kOldestDraft;
    if (!abandoned || unlink(path.c_str()) != 0) bytes += BytesOf(status);
  });
  return bytes;
}

CacheUsage MeasureCache(const std::string& folder, CacheKind kind) {
  CacheUsage usage;
  for (const CacheItem& item : ScanItems(folder, kind)) {
    usage.files += item.files.size();
    for (const CacheItem::File& file : item.files) usage.bytes += file.bytes;
  }
  return usage;
}

CacheUsage ClearCache(const std::string& folder, CacheKind kind) {
  CacheUsage removed;
  for (const CacheItem& item : ScanItems(folder, kind)) {
    for (const CacheItem::File& file : item.files) {
      if (unlink(file.path.c_str()) != 0 && errno != ENOENT) {
        FailFromErrno(file.path, "cannot remove");
      }
      removed.files += 1;
      removed.bytes += file.bytes;
    }
    // This fails for a folder that a running reader has begun to fill again, which is fine.
    rmdir(JoinPath(folder, item.name).c_str());
  }
  std::error_code ignored;
  fs::remove_all(WorkFolderOf(folder, kind), ignored);
  return removed;
}

}  // namespace recordmill
