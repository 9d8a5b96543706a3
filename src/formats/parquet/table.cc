#include "formats/parquet/table.h"

#include <algorithm>

#include "base/checksum.h"
#include "formats/parquet/piece_sizes.h"

namespace recordmill::pq {

uint64_t DecodedBytes(const RowGroup& group) {
  uint64_t bytes = 0;
  for (const ColumnChunk& column : group.columns) bytes += column.decoded_bytes;
  return bytes;
}

Table::Table(std::vector<Footer> footers)
    : owned_files(std::make_shared<const std::vector<Footer>>(std::move(footers))),
      files(*owned_files) {
  for (uint32_t file = 0; file < files.size(); ++file) {
    if (files[file].rows > 0) fingerprint = HashCombine(fingerprint, files[file].crc);
    for (uint32_t number = 0; number < files[file].groups.size(); ++number) {
      const RowGroup& group = files[file].groups[number];
      if (group.rows == 0) continue;
      const auto count = CountVersion1Pieces(group, files[file].file->size());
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

Table::Table(const Table& first, ChunkRules rules, const std::vector<uint64_t>& sizes)
    : owned_files(first.owned_files), files(*owned_files), fingerprint(first.fingerprint) {
  auto next_size = sizes.begin();
  for (uint32_t file = 0; file < files.size(); ++file) {
    for (uint32_t number = 0; number < files[file].groups.size(); ++number) {
      const RowGroup& group = files[file].groups[number];
      const uint64_t bytes = *next_size++;
      if (group.rows == 0) continue;
      const int64_t rows = RowsPerPiece(files[file], group, bytes, rules);
      for (int64_t begin = 0; begin < group.rows; begin += rows) {
        const int64_t end = std::min(begin + rows, group.rows);
        pieces.push_back({file, number, {begin, end}});
        chunks.Add(end - begin, static_cast<__uint128_t>(bytes) * (end - begin) / group.rows);
      }
    }
  }
}

}  // namespace recordmill::pq
