#include "formats/parquet/table.h"

#include <algorithm>

#include "base/checksum.h"

namespace recordmill::pq {
namespace {

// The order of an epoch depends on these.
constexpr uint64_t kLargestWhole = 64 * kMiB;
constexpr uint64_t kUsualPiece = 16 * kMiB;

uint64_t CountPieces(const RowGroup& group, uint64_t file_size) {
  const uint64_t bytes = DecodedBytes(group);
  if (bytes <= kLargestWhole) return 1;
  // Each piece decodes, in every column, the dictionary and a page that it shares with the next.
  uint64_t repeated = 0;
  uint64_t largest = 0;
  for (const ColumnChunk& column : group.columns) {
    const uint64_t page = column.uncompressed_bytes / column.pages;
    repeated += std::max(page, column.dictionary_bytes);
    largest = std::max({largest, page, column.dictionary_bytes});
  }
  const uint64_t piece = std::max(std::clamp(repeated, kUsualPiece, kLargestWhole), 2 * largest);
  // A few bytes of footer can claim any size, so the stored size bounds the count.
  const uint64_t most = 16 + std::min(group.extent.size(), file_size) / kKiB;
  return std::min({CeilDiv(bytes, piece), most, static_cast<uint64_t>(group.rows)});
}

}  // namespace

uint64_t DecodedBytes(const RowGroup& group) {
  uint64_t bytes = 0;
  for (const ColumnChunk& column : group.columns) bytes += column.decoded_bytes;
  return bytes;
}

Table::Table(std::vector<Footer> footers) : files(std::move(footers)) {
  for (uint32_t file = 0; file < files.size(); ++file) {
    if (files[file].rows > 0) fingerprint = HashCombine(fingerprint, files[file].crc);
    for (uint32_t number = 0; number < files[file].groups.size(); ++number) {
      const RowGroup& group = files[file].groups[number];
      if (group.rows == 0) continue;
      const auto count = static_cast<int64_t>(CountPieces(group, files[file].file->size()));
      const uint64_t bytes = DecodedBytes(group) / count;
      for (int64_t at = 0, begin = 0; at < count; ++at) {
        const int64_t rows = group.rows / count + (at < group.rows % count ? 1 : 0);
        pieces.push_back({file, number, {begin, begin + rows}});
        chunks.Add(rows, bytes);
        fingerprint = HashCombine(HashCombine(fingerprint, rows), bytes);
        begin += rows;
      }
    }
  }
}

}  // namespace recordmill::pq
