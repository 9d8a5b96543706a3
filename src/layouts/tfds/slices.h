#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "layouts/tfds/info.h"

namespace recordmill {

/// Records [begin, end) of one shard, or all of them.
struct ShardSlice {
  const TfdsSplit* split;
  int64_t shard;
  int64_t begin = 0;
  int64_t end = 0;  ///< 0 too where the split has no lengths.
};

/// The records that TFDS chooses for "train", "train[:90%]", "train[10:-5]+test", "train[2shard]"
/// or "all", in its order. An empty `spec` means the only split. Throws BadData.
std::vector<ShardSlice> ResolveTfdsSplit(const std::vector<TfdsSplit>& splits,
                                         std::string_view spec);

}  // namespace recordmill
