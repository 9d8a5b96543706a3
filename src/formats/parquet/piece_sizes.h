#pragma once

// How row groups are cut into chunks. Saved states depend on every number here.

#include "contracts/source.h"
#include "formats/parquet/footer.h"

namespace recordmill::pq {

/// Returns how many pieces order version 1 cuts a group into. They differ by one row at most. The
/// group must not be empty.
int64_t CountVersion1Pieces(const RowGroup& group, uint64_t file_size);

/// Returns the rows per piece in order version 2, where only a group's last piece is shorter.
/// `bytes` is the group's decoded size. The result is at least 1.
int64_t RowsPerPiece(const Footer& file, const RowGroup& group, uint64_t bytes, ChunkRules rules);

}  // namespace recordmill::pq
