#pragma once

#include <vector>

#include "base/chunk_table.h"
#include "formats/arrow/listing.h"

namespace recordmill::ipc {

/// A chunk: a run of small batches, one batch, or a run of the rows of a large one.
struct Piece {
  uint32_t file = 0;
  size_t first_batch = 0;
  size_t end_batch = 0;
  int64_t skipped_rows = 0;  ///< Rows of the first batch that come before the piece.
  int64_t first_record = 0;  ///< The number of its first row within the file.
};

/// The files of a data set, cut into chunks. The cut depends on their metadata alone.
struct Table {
  explicit Table(std::vector<Listing> listings);

  std::span<const Block> BatchesOf(const Piece& piece) const {
    return std::span(files[piece.file].batches)
        .subspan(piece.first_batch, piece.end_batch - piece.first_batch);
  }

  std::vector<Listing> files;
  std::vector<Piece> pieces;
  ChunkTable chunks;
  uint64_t fingerprint = 0;
};

}  // namespace recordmill::ipc
