#include "formats/parquet/piece_sizes.h"

#include <algorithm>

#include "formats/parquet/table.h"

namespace recordmill::pq {
namespace {

constexpr uint64_t kLargestWhole = 64 * kMiB;
constexpr uint64_t kLargePiece = 16 * kMiB;
constexpr uint64_t kSmallPiece = 2 * kMiB;
/// Up to this size, a piece grows rather than decode much that belongs to its neighbours.
constexpr uint64_t kLargestSmallPiece = 8 * kMiB;
/// The most pieces of a group without a page index, under ChunkRules::kSmallIndexedPieces.
constexpr uint64_t kFewPieces = 8;

uint64_t PageBytes(const ColumnChunk& column) { return column.uncompressed_bytes / column.pages; }

/// The size of pieces that read at about full speed, for a group that decodes to `bytes`.
uint64_t LargePieceBytes(const RowGroup& group, uint64_t bytes) {
  if (bytes <= kLargestWhole) return kLargestWhole;
  // Each piece decodes, in every column, the dictionary and a page that it shares with the next.
  uint64_t repeated = 0;
  uint64_t largest = 0;
  for (const ColumnChunk& column : group.columns) {
    repeated += std::max(PageBytes(column), column.dictionary_bytes);
    largest = std::max({largest, PageBytes(column), column.dictionary_bytes});
  }
  return std::max(std::clamp(repeated, kLargePiece, kLargestWhole), 2 * largest);
}

/// The rows in each page but the last, or 0 if the footer does not suggest them. A wrong guess
/// costs only time. Arrow and parquet-java end a page after 20,000 rows, and Arrow looks at its
/// size after every 1,024 values.
int64_t GuessRowsPerPage(const ColumnChunk& column, const Leaf& leaf, int64_t rows) {
  constexpr int64_t kRowLimit = 20'000;
  constexpr int64_t kWriteBatch = 1024;
  const int64_t pages = column.pages;
  if (pages == 1) return 0;
  if (CeilDiv(rows, kRowLimit) == pages) return kRowLimit;
  if (leaf.max_repetition > 0) return 0;
  const int64_t guess = CeilDiv(CeilDiv(rows, pages), kWriteBatch) * kWriteBatch;
  return CeilDiv(rows, guess) == pages ? guess : 0;
}

/// What a piece decodes in vain, if pieces end at multiples of `grid` rows; 0 stands for anywhere.
uint64_t WastedBytes(const Footer& file, const RowGroup& group, int64_t grid) {
  uint64_t wasted = 0;
  for (size_t leaf = 0; leaf < group.columns.size(); ++leaf) {
    const ColumnChunk& column = group.columns[leaf];
    if (column.only_dictionary_pages()) wasted += column.dictionary_bytes;
    const int64_t page_rows = GuessRowsPerPage(column, file.leaves[leaf], group.rows);
    if (grid > 0 && page_rows > 0 && grid % page_rows == 0) continue;
    // All levels of a list's page are decoded, which costs about as much as its values do.
    const bool listed = file.leaves[leaf].max_repetition > 0;
    wasted += listed ? column.decoded_bytes / column.pages : PageBytes(column);
  }
  return wasted;
}

int64_t RowsOfEqualPieces(const RowGroup& group, uint64_t bytes, uint64_t piece_bytes) {
  const uint64_t pieces = std::clamp<uint64_t>(CeilDiv(bytes, piece_bytes), 1, group.rows);
  return CeilDiv(group.rows, static_cast<int64_t>(pieces));
}

int64_t RowsPerSmallPiece(const Footer& file, const RowGroup& group, uint64_t bytes,
                          ChunkRules rules) {
  if (bytes <= kSmallPiece) return group.rows;
  const auto heaviest =
      std::ranges::max_element(group.columns, {}, &ColumnChunk::uncompressed_bytes);
  uint64_t one_page_each = 0;
  uint64_t least = kSmallPiece;
  for (const ColumnChunk& column : group.columns) {
    one_page_each += PageBytes(column);
    least = std::max(least, PageBytes(column));
    if (column.only_dictionary_pages()) least = std::max(least, column.dictionary_bytes);
  }
  if (rules == ChunkRules::kSmallIndexedPieces && heaviest->offset_index.size() == 0) {
    least = std::max(least, std::min(bytes / kFewPieces, kLargePiece));
  }
  // In a very wide table, no page is decoded more than about four times.
  const uint64_t most =
      std::max({least, kLargestSmallPiece, std::min(one_page_each / 4, kLargestWhole)});
  const auto piece_bytes = [&](int64_t grid) {
    return std::clamp(WastedBytes(file, group, grid) * 3 / 2, least, most);
  };

  // Pieces that end where the heaviest column's pages do have no page of it in common.
  const Leaf& leaf = file.leaves[heaviest - group.columns.begin()];
  const int64_t grid = GuessRowsPerPage(*heaviest, leaf, group.rows);
  const auto grid_bytes =
      static_cast<uint64_t>(static_cast<__uint128_t>(bytes) * grid / group.rows);
  if (grid_bytes > 0 && grid_bytes <= most + most / 8) {
    return grid * static_cast<int64_t>(std::max<uint64_t>(piece_bytes(grid) / grid_bytes, 1));
  }
  // Two pieces that each need the group's one large page would both decode it.
  if (least > kSmallPiece && bytes < 2 * least) return group.rows;
  return RowsOfEqualPieces(group, bytes, piece_bytes(0));
}

}  // namespace

int64_t CountVersion1Pieces(const RowGroup& group, uint64_t file_size) {
  const uint64_t bytes = DecodedBytes(group);
  // A few bytes of footer can claim any size, so the stored size bounds the count.
  const uint64_t most = 16 + std::min(group.extent.size(), file_size) / kKiB;
  const uint64_t pieces = std::min(CeilDiv(bytes, LargePieceBytes(group, bytes)), most);
  return std::clamp<int64_t>(static_cast<int64_t>(pieces), 1, group.rows);
}

int64_t RowsPerPiece(const Footer& file, const RowGroup& group, uint64_t bytes, ChunkRules rules) {
  const int64_t rows = rules == ChunkRules::kLargePieces
                           ? RowsOfEqualPieces(group, bytes, LargePieceBytes(group, bytes))
                           : RowsPerSmallPiece(file, group, bytes, rules);
  // As above, the stored size bounds the count. A piece takes less memory than 64 stored bytes.
  const uint64_t most = 64 + std::min(group.extent.size(), file.file->size()) / 64;
  return std::max(rows, CeilDiv(group.rows, static_cast<int64_t>(most)));
}

}  // namespace recordmill::pq
