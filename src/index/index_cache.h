#pragma once

#include <atomic>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "contracts/format.h"
#include "index/file_stamp.h"
#include "index/index_storage.h"
#include "index/shard_index.h"

namespace recordmill {

/// Stores the indexes of shards, and finds them again. Whatever goes wrong with their folder costs
/// time and a warning, never a wrong result. Thread-safe.
///
/// Behind a URL each look-up is a request. So there the summaries of a whole set of shards are also
/// kept in one *catalog*, which is written as soon as all their indexes exist.
class IndexCache {
 public:
  /// One element per shard, which is unset if that shard has no valid index.
  using Found = std::vector<std::optional<ShardIndex>>;
  static bool IsComplete(const Found& found);

  /// `variant` is the result of PayloadFormat::IndexVariant().
  IndexCache(const Format& format, const std::string& variant, const OpenOptions& options);

  std::optional<ShardIndex> Find(const Shard& shard) const;
  Found FindAll(std::span<const Shard> shards) const;
  /// Returns whether the index was stored. The first failure is a warning.
  bool Store(const Shard& shard, const ShardIndex& index) const;
  void StoreOrFail(const Shard& shard, const ShardIndex& index) const;
  /// Writes the catalog, if the folder is remote and every shard has its index there.
  void Conclude(std::span<const Shard> shards) const;

  bool enabled() const { return storage_.enabled(); }
  bool remote() const { return IsUrl(storage_.folder()); }

 private:
  /// A shard, and the name of its index in the folder.
  struct Entry {
    const Shard* shard;
    FileStamp stamp;
    std::string name;
  };

  Entry EntryFor(const Shard& shard) const;
  std::vector<Entry> EntriesFor(std::span<const Shard> shards) const;

  /// The identity is stored in an index, and names all that the index depends on.
  std::string IdentityOf(Entry& entry) const;
  bool HasIdentity(Entry& entry, std::string_view identity) const;
  /// Parses a stored index from its head. Returns nullopt if it is damaged or stale.
  std::optional<ShardIndex> Parse(Entry& entry, std::shared_ptr<const File> stored,
                                  std::string_view head) const;

  static std::string CatalogName(std::span<const Entry> entries);
  /// Returns nullopt unless the catalog exists and is valid for every shard.
  std::optional<Found> ReadCatalog(std::span<Entry> entries) const;
  /// Reads the indexes in a remote folder one by one, and writes their catalog if all are valid.
  /// With `all_or_none` it reads none unless all are listed.
  Found Collect(std::span<Entry> entries, bool all_or_none) const;

  IndexStorage storage_;
  std::string variant_;  // The format and the options that indexes depend on.
  mutable std::atomic<bool> warned_ = false;
};

}  // namespace recordmill
