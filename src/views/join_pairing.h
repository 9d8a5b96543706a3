#pragma once

#include <memory>
#include <vector>

#include "contracts/source.h"

namespace recordmill {

/// The sizes at which a join changes how it reads. The order of an epoch depends on them, so only
/// tests may use other values than these.
struct JoinLimits {
  /// A right side up to this size stays in memory once it has been read.
  uint64_t small_table = 128 * kMiB;
  /// The most of a larger one that a loaded chunk holds. Past it, each batch reads its own rows.
  uint64_t most_held = 64 * kMiB;
};

/// The rows and chunks of a join, whichever columns are selected. Immutable.
///
/// A chunk has the rows of one chunk of the left side. It weighs as much as that, plus what it
/// holds of the right side. Except under ChunkRules::kJoinsByReader, that follows from the stored
/// bytes alone.
class JoinPairing {
 public:
  using Matches = std::shared_ptr<const std::vector<int64_t>>;

  /// Row r of `left` is paired with row (*matches)[r] of `right`.
  JoinPairing(SourcePtr left, SourcePtr right, Matches matches, JoinLimits limits,
              ChunkRules rules = ChunkRules::kVersion1);

  /// Null if those rules change nothing.
  std::shared_ptr<const JoinPairing> Under(ChunkRules rules) const;
  /// The same pairs, in the order of a rearrangement of left().
  std::shared_ptr<const JoinPairing> WithLeft(const Rearrangement& left) const;

  /// Both sides, with the columns that they had when they were joined.
  const SourcePtr& left() const { return left_; }
  const SourcePtr& right() const { return right_; }

  const ChunkTable& chunks() const { return chunks_; }
  uint64_t fingerprint() const { return fingerprint_; }
  /// The row of the right side that belongs to a row of the join.
  Pick Match(int64_t row) const { return right_->chunks().Find((*matches_)[row]); }

  bool right_is_small() const { return right_is_small_; }
  /// Whether loading a chunk loads its rows of the right side too.
  bool HoldsRight(int64_t chunk) const { return holds_right_[chunk]; }
  bool AlwaysHoldsRight() const { return std::ranges::count(holds_right_, false) == 0; }
  /// Whether a chunk's weight allows for all of a right chunk of which it needs `wanted` rows.
  bool WeighsWhole(int64_t right_chunk, int64_t wanted) const;

 private:
  /// What one chunk of the join costs on the right side, in bytes.
  struct Cost {
    uint64_t wanted = 0;       ///< Of the matched rows alone.
    uint64_t weighed = 0;      ///< With the chunks that WeighsWhole().
    uint64_t read = 0;         ///< With the chunks and pages that this reader has to read whole.
    bool indivisible = false;  ///< No batch of these rows could load much less.
    bool varies = false;       ///< Whether another reader might read another amount.
  };
  Cost CostOf(int64_t first_row, int64_t rows) const;

  SourcePtr left_;
  SourcePtr right_;
  Matches matches_;
  JoinLimits limits_;
  ChunkRules rules_;
  bool right_is_small_;
  uint64_t right_page_bytes_;
  std::vector<bool> holds_right_;
  ChunkTable chunks_;
  uint64_t fingerprint_;
};

}  // namespace recordmill
