#pragma once

#include <atomic>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "contracts/format.h"
#include "index/shard_index.h"
#include "io/object_store.h"

namespace recordmill {

/// Where these options keep indexes. Empty if nowhere.
std::string IndexFolder(const OpenOptions& options);

/// The folder of stored indexes, on a disk or in a bucket. Whatever goes wrong with it costs time
/// and a warning, never a wrong result. Thread-safe.
///
/// In a bucket each look-up is a request, so there the summaries of a whole set of shards are also
/// kept in one catalog, which is written as soon as all their indexes exist.
class IndexCache {
 public:
  using Found = std::vector<std::optional<ShardIndex>>;
  static bool IsComplete(const Found& found);

  /// `variant` is as PayloadFormat::IndexVariant().
  IndexCache(const Format& format, const std::string& variant, const OpenOptions& options);

  std::optional<ShardIndex> Find(const Shard& shard) const;
  Found FindAll(std::span<const Shard> shards) const;
  /// Whether it was stored.
  bool Store(const Shard& shard, const ShardIndex& index) const;
  /// Throws if it cannot.
  void StoreOrFail(const Shard& shard, const ShardIndex& index) const;
  /// Writes the catalog, if one is of use and every shard has its index.
  void Conclude(std::span<const Shard> shards) const;

  bool enabled() const { return !folder_.empty(); }
  bool remote() const { return IsUrl(folder_); }

 private:
  std::string PathFor(const File& data) const;
  std::string Identity(const Shard& shard) const;
  std::string CatalogPath(std::span<const Shard> shards) const;
  std::optional<Found> ReadCatalog(std::span<const Shard> shards) const;
  /// Reads each index in a bucket. With `all_or_none`, none unless all are listed.
  Found Collect(std::span<const Shard> shards, bool all_or_none) const;

  std::string folder_;
  StorageOptions storage_;
  std::string variant_;
  mutable std::atomic<bool> warned_ = false;
};

}  // namespace recordmill
