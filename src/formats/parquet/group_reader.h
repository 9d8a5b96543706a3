#pragma once

#include <map>
#include <span>
#include <vector>

#include "formats/parquet/cache.h"
#include "formats/parquet/page_map.h"
#include "formats/parquet/values.h"

namespace recordmill::pq {

/// Some rows of one leaf. Levels take a byte each; a leaf whose highest level is 0 has none.
struct LeafRows {
  Buffer definition;
  Buffer repetition;
  Values values;
};

/// What a reader of part of a row group would otherwise work out again each time.
struct Caches {
  ColumnCache<PageMap> maps{32 * kMiB};
  ColumnCache<Values> dictionaries{32 * kMiB};
};

/// Reads the same rows of several leaves of a row group, from only the pages that hold them.
/// Throws BadData, which names the column and the page. One thread at a time.
class GroupReader {
 public:
  /// `ranges` ascend, and are neither empty nor adjacent. All arguments must outlive the reader.
  GroupReader(const Footer& footer, const RowGroup& group, std::span<const RowRange> ranges,
              std::span<const int> leaves, Caches& caches);

  /// `leaf` must be one of those that the constructor was given.
  LeafRows Read(int leaf);

 private:
  struct Plan {
    std::vector<PageRun> runs{};
    Extent dictionary_page{};  // Where it is not part of a run.
    std::shared_ptr<const Values> dictionary{};
  };
  class LeafReader;

  Plan MakePlan(int leaf);
  Plan PlanFrom(const PageMap& map, const ColumnChunk& column);
  PageMap WalkPages(int leaf);

  const Footer& footer_;
  const RowGroup& group_;
  std::span<const RowRange> ranges_;
  Caches& caches_;
  bool whole_;
  Fetcher fetcher_;
  std::map<int, Plan> plans_;
};

}  // namespace recordmill::pq
