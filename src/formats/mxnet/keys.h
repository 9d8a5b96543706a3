#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/mutex.h"
#include "columns/types.h"
#include "contracts/payload.h"
#include "formats/mxnet/idx_file.h"

namespace recordmill::mxnet {

struct ParsedIdx {
  std::shared_ptr<const IdxFile> idx{};  ///< Null if the shard has none.
  bool mismatched = false;               ///< Whether it was found not to fit its shard.
};
/// By shard.
using ParsedIdxFiles = std::vector<ParsedIdx>;

/// The column `_key` of a data set. A file's keys come from its .idx; without one, from the ids
/// of its image headers; and without those, they are the records' numbers. Thread-safe.
class Keys {
 public:
  /// `findings` go with `setup.shards`. An .idx that does not match goes to the skip log.
  /// `parsed` is extended to cover all shards, so that a stream reads each .idx only once.
  Keys(const DecoderSetup& setup, std::span<const Findings> findings, ParsedIdxFiles& parsed);

  const std::shared_ptr<arrow::Field>& field() const { return field_; }
  /// How many of the files have an .idx.
  size_t idx_files() const { return idx_files_; }
  /// Throws BadRow.
  ArrayPtr Read(std::span<const Row> rows) const;

 private:
  struct ShardKeys {
    std::string path{};
    std::shared_ptr<const IdxFile> idx{};
    bool ids = false;  // Whether the ids in its image headers can serve as keys.
  };

  /// Returns the shard's .idx, which is read again if a writer is still adding to it and it lacks
  /// `row`.
  std::shared_ptr<const IdxFile> IndexFor(const Row& row) const;
  /// For a record whose key is unknown. No sound record has this key, so no join pairs it.
  int64_t StandInKey(const Row& row) const;
  /// Throws BadData unless damage is skipped.
  int64_t UnlistedKey(const Row& row) const;

  std::vector<ShardKeys> shards_;
  mutable BriefMutex mutex_;
  // By shard. While following, these take the place of ShardKeys::idx as the files grow.
  mutable std::vector<std::shared_ptr<const IdxFile>> latest_ GUARDED_BY(mutex_);
  mutable std::vector<bool> warned_ GUARDED_BY(mutex_);  // By shard.
  std::shared_ptr<arrow::Field> field_;
  StorageOptions storage_;
  std::shared_ptr<SkipLog> skip_log_;
  size_t idx_files_ = 0;
  bool following_;
};

}  // namespace recordmill::mxnet
