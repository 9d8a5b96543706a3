#pragma once

// Jobs cut into parts that can run anywhere, in any order, and any number of times.

#include <cstdint>
#include <string>
#include <vector>

#include "recordmill/dataset.h"
#include "recordmill/writer.h"

namespace recordmill {

/// One share of a job: number `index`, counted from 0, of `count` shares.
struct Part {
  int64_t index = 0;
  int64_t count = 1;
};

struct IndexedPart {
  int64_t files = 0;
  int64_t records = 0;
  std::vector<Damage> skipped{};
};

/// Builds the indexes of one share of the files, and stores them in `options.index`, whatever the
/// size of the files. Unlike Open(), it throws if an index cannot be stored.
IndexedPart IndexPart(const std::vector<std::string>& sources, const OpenOptions& options,
                      const Part& part = {});

/// Writes one share of the shards that Convert() would write. Each shard appears whole or not at
/// all. With `shuffle`, each shard holds what one rank would read in a shuffled epoch.
Converted ConvertPart(const std::vector<std::string>& sources, const std::string& path,
                      const ConvertOptions& options, const Part& part);

/// Names a shard of a set whose size is not known: "train-00007.tfrecord" for "train.tfrecord".
std::string NumberedShard(const std::string& path, int64_t number);
/// Lists the shards of `path` that any earlier job has left.
std::vector<std::string> ExistingShards(const std::string& path, const StorageOptions& storage);

/// Rows [begin, end), and about how many bytes they take in memory.
struct RowSpan {
  int64_t begin = 0;
  int64_t end = 0;
  uint64_t bytes = 0;
};

/// Cuts the rows at chunk boundaries into at most `count` runs of about equal size. Reads nothing.
std::vector<RowSpan> SplitByChunk(const Dataset& data, int64_t count);

}  // namespace recordmill
