#pragma once

#include <memory>
#include <vector>

#include "format/source.h"
#include "order/sequence.h"

namespace recordmill {

/// What a loader draws from, in the chunks that one set of rules gives it. Immutable.
struct LoaderData {
  /// No weights: one part, unmixed. `total` is the number of records per epoch.
  LoaderData(const std::vector<SourcePtr>& given, std::vector<uint64_t> weights, int64_t total,
             MixedColumns columns, bool shuffle, ChunkRules rules);

  std::vector<SourcePtr> parts;
  SourcePtr source;  ///< The parts, one after another.
  MixedColumns columns;
  bool shuffled;
  ChunkRules rules;
  Population population;
  /// Of the records, the views and the weights.
  uint64_t fingerprint = 0;
  /// A hash of the rows and the weight of each chunk, by which windows are cut.
  uint64_t chunk_sizes = 0;
  std::vector<uint64_t> largest_chunks;  ///< The weight of each part's heaviest.
};

/// The same rows in the chunks of other rules of the same version; `data` itself if they are alike.
std::shared_ptr<const LoaderData> Recut(std::shared_ptr<const LoaderData> data, ChunkRules rules);

}  // namespace recordmill
