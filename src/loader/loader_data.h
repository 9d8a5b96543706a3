#pragma once

#include <memory>
#include <vector>

#include "contracts/source.h"
#include "order/sequence.h"

namespace recordmill {

/// Tells one part of a mixture from another in a saved state.
struct PartHashes {
  uint64_t fingerprint = 0;
  uint64_t chunk_sizes = 0;  ///< ChunkSizesOf() the part.
};

/// What a remix gives a mixture to start from.
struct Remixed {
  int64_t first_epoch = 0;
  /// For each part. A backlog needs the chunks that it was made with.
  std::vector<Backlog> backlogs;
  std::vector<ChunkRules> rules;
};

/// A hash of each chunk's number of rows and size in bytes, which is all that the order knows of
/// them.
uint64_t ChunkSizesOf(const ChunkTable& chunks);

/// What a loader draws from, in the chunks that one set of rules gives it. Immutable.
struct LoaderData {
  /// `weights` is empty for a single data set that is not mixed. `total` is the number of records
  /// per epoch.
  LoaderData(const std::vector<SourcePtr>& given, std::vector<uint64_t> weights, int64_t total,
             MixedColumns columns, bool shuffle, ChunkRules rules, const Remixed& remixed = {});

  std::vector<SourcePtr> parts;
  std::vector<PartHashes> part_hashes;
  SourcePtr source;  ///< The parts, one after another.
  MixedColumns columns;
  bool shuffled;
  ChunkRules rules;
  Population population;
  /// Identifies the records, the views and the weights.
  uint64_t fingerprint = 0;
  uint64_t chunk_sizes = 0;              ///< ChunkSizesOf() `source`.
  std::vector<uint64_t> largest_chunks;  ///< For each part, the bytes of its largest chunk.
};

/// Returns the same rows in the chunks of other rules, which must be of the same version of the
/// order. Returns `data` itself if its chunks do not change.
std::shared_ptr<const LoaderData> UnderRules(std::shared_ptr<const LoaderData> data,
                                             ChunkRules rules);

}  // namespace recordmill
