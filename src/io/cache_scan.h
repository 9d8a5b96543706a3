#pragma once

// The layout of a cache's folder, and walking it.

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "io/cache_folder.h"

namespace recordmill {

/// Sizes in a cache are counted in these, since that is what a small file takes on most disks.
inline constexpr uint64_t kCacheBlock = 4 * kKiB;

/// The hidden folder for the ledger, and for files that are still being written.
std::string WorkFolderOf(const std::string& folder, CacheKind kind);
std::string LedgerOf(const std::string& folder, CacheKind kind);

struct CacheItem {
  struct File {
    std::string path;
    uint64_t bytes;  ///< A multiple of kCacheBlock.
  };

  std::string name;
  std::chrono::system_clock::time_point last_use;
  std::vector<File> files;
};

/// Lists the items, oldest use first. Files that vanish meanwhile are left out.
std::vector<CacheItem> ScanItems(const std::string& folder, CacheKind kind);

/// Returns the bytes of the files that are being written, after removing those of killed writers.
uint64_t SweepDrafts(const std::string& folder, CacheKind kind);

}  // namespace recordmill
