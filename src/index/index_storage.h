#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "io/cache_folder.h"
#include "io/file.h"

namespace recordmill {

/// The folder in which these options keep indexes, or "" if they keep none.
std::string IndexFolder(const OpenOptions& options);

/// The files in a folder of indexes, on a disk or behind a URL. Thread-safe.
///
/// The user's default folder is a cache of limited size. A folder that the user has named is
/// theirs: nothing is ever evicted from it, and other machines may share it.
class IndexStorage {
 public:
  /// With an empty `folder` nothing is kept. Throws for a malformed URL or limit, since that is the
  /// caller's mistake and not a fault of the cache.
  IndexStorage(std::string folder, StorageOptions storage);

  const std::string& folder() const { return folder_; }
  const StorageOptions& storage() const { return storage_; }
  bool enabled() const { return !folder_.empty(); }
  bool named_by_user() const { return enabled() && !bounded_; }
  std::optional<uint64_t> limit() const;
  /// Returns a new file system, so that its listings are fresh. It bypasses the data cache, since
  /// other machines may replace these files at any time.
  std::shared_ptr<const FileSystem> system() const;

  /// Returns null if there is no file of that name.
  std::shared_ptr<const File> Open(const std::string& name) const;
  /// Publishes a file, all at once or not at all. Throws kIo if it cannot, or if there is no room.
  void Publish(const std::string& name, std::span<const Bytes> parts) const;

 private:
  std::string folder_;
  StorageOptions storage_;
  std::optional<CacheFolder> bounded_;
};

}  // namespace recordmill
