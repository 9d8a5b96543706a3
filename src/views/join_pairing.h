#pragma once

#include <memory>
#include <vector>

#include "contracts/source.h"

namespace recordmill {

/// The sizes at which a join changes how it reads. The order of an epoch depends on them, so only
/// tests may use other values than these.
struct JoinLimits {
  /// A right side of up to this many bytes stays in memory once it has been read.
  uint64_t small_table = 128 * kMiB;
  /// The most bytes of a larger right side that one loaded chunk may hold. If it would need more,
  /// it holds none, and each batch reads its own rows.
  uint64_t most_held = 64 * kMiB;
};

/// Which rows a join pairs, and how it is cut into chunks, whichever columns are selected.
/// Immutable.
///
/// Each chunk has the rows of one chunk of the left side. Its weight is that chunk's weight plus
/// what it holds of the right side. Except under ChunkRules::kJoinsByReader, the weight depends on
/// the stored bytes alone.
class JoinPairing {
 public:
  using Matches = std::shared_ptr<const std::vector<int64_t>>;

  /// Row r of `left` is paired with row (*matches)[r] of `right`.
  JoinPairing(SourcePtr left, SourcePtr right, Matches matches, JoinLimits limits,
              ChunkRules rules = ChunkRules::kVersion1);

  /// Returns the pairing under other rules, or null if they change nothing.
  std::shared_ptr<const JoinPairing> Under(ChunkRules rules) const;
  /// Returns the same pairs in the order of `left`, which is a rearrangement of left().
  std::shared_ptr<const JoinPairing> WithLeft(const Rearrangement& left) const;

  /// Both sides, with the columns that they had when they were joined.
  const SourcePtr& left() const { return left_; }
  const SourcePtr& right() const { return right_; }

  const ChunkTable& chunks() const { return chunks_; }
  uint64_t fingerprint() const { return fingerprint_; }
  /// Returns the right side's row for a row of the join.
  Pick Match(int64_t row) const { return right_->chunks().Find((*matches_)[row]); }

  bool right_is_small() const { return right_is_small_; }
  /// Whether loading a chunk loads its rows of the right side too.
  bool HoldsRight(int64_t chunk) const { return holds_right_[chunk]; }
  bool AlwaysHoldsRight() const { return std::ranges::count(holds_right_, false) == 0; }
  /// Whether a chunk that needs `wanted` rows of a right chunk is weighed as if it held all of
  /// them.
  bool WeighsWhole(int64_t right_chunk, int64_t wanted) const;

 private:
  /// What one chunk of the join costs on the right side, in bytes.
  struct Cost {
    /// The matched rows alone.
    uint64_t wanted = 0;
    /// The same, but counting in full each right chunk for which WeighsWhole() holds.
    uint64_t weighed = 0;
    /// The same, but counting in full each chunk or page that this reader must read whole.
    uint64_t read = 0;
    /// Whether the rows lie in so few right chunks that no batch could load much less.
    bool indivisible = false;
    /// Whether another reader might read a different amount.
    bool varies = false;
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
