#pragma once

#include <memory>
#include <vector>

#include "base/chunk_table.h"
#include "contracts/source.h"
#include "formats/parquet/footer.h"
#include "formats/parquet/page_map.h"
#include "recordmill/description.h"

namespace recordmill::pq {

/// A chunk: a row group, or a run of the rows of a large one.
struct Piece {
  uint32_t file = 0;
  uint32_t group = 0;
  RowRange rows{};
};

/// The files of a data set, cut into chunks. The cut depends on the stored bytes alone.
struct Table {
  /// The cut of order version 1, which needs only the footers.
  explicit Table(std::vector<Footer> footers);
  /// The files and the fingerprint of `first`, in a cut of version 2. `sizes` are DecodedSizes().
  Table(const Table& first, ChunkRules rules, const std::vector<uint64_t>& sizes);

  const RowGroup& GroupOf(const Piece& piece) const {
    return files[piece.file].groups[piece.group];
  }

  std::shared_ptr<const std::vector<Footer>> owned_files;
  const std::vector<Footer>& files;
  std::vector<Piece> pieces;
  ChunkTable chunks;
  uint64_t fingerprint = 0;
};

/// The footer's estimate of the memory that all its columns take.
uint64_t DecodedBytes(const RowGroup& group);

}  // namespace recordmill::pq
