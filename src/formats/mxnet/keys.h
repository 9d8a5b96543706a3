#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/mutex.h"
#include "columns/types.h"
#include "contracts/format.h"
#include "formats/mxnet/idx_file.h"

namespace recordmill::mxnet {

/// The column `_key` of a data set. A file's keys come from its .idx; without one, from the ids
/// of its image headers; and without those, they are the records' numbers. Thread-safe.
class Keys {
 public:
  /// `findings` go with `setup.shards`. An .idx that does not match goes to the skip log.
  Keys(const DecoderSetup& setup, std::span<const Findings> findings);

  const std::shared_ptr<arrow::Field>& field() const { return field_; }
  /// How many of the files have an .idx.
  size_t idx_files() const { return idx_files_; }
  /// Throws BadRow.
  ArrayPtr Read(std::span<const Row> rows) const;

 private:
  struct ShardKeys {
    std::string path{};
    std::shared_ptr<const IdxFile> idx{};  // Guarded by Keys::mutex_ while following.
    bool ids = false;
    bool warned = false;  // Guarded by Keys::mutex_.
  };

  /// The shard's index, read again if a writer is still adding to it and it lacks `row`.
  std::shared_ptr<const IdxFile> IndexFor(const Row& row) const;
  /// For a record whose key is unknown: one that no sound record has, so that no join pairs it.
  int64_t StandInKey(const Row& row) const;
  /// Throws BadData unless damage is skipped.
  int64_t UnlistedKey(const Row& row) const;

  mutable BriefMutex mutex_;
  mutable std::vector<ShardKeys> shards_;
  std::shared_ptr<arrow::Field> field_;
  StorageOptions storage_;
  std::shared_ptr<SkipLog> skip_log_;
  size_t idx_files_ = 0;
  bool following_;
};

}  // namespace recordmill::mxnet
