#include "formats/arrow/table.h"

#include "base/checksum.h"

namespace recordmill::ipc {
namespace {

// The order of an epoch depends on these.
constexpr uint64_t kChunkBytes = kMiB;
constexpr uint64_t kLargestWhole = 2 * kMiB;

/// A compressed buffer has to be decoded from its start, so such a batch is never cut.
int64_t CountPieces(const Block& batch) {
  if (batch.compressed || batch.decoded_bytes <= kLargestWhole) return 1;
  // A dictionary can make a few stored bytes claim any size.
  const uint64_t most = 16 + batch.body_size / kKiB;
  return static_cast<int64_t>(std::min(
      {CeilDiv(batch.decoded_bytes, kChunkBytes), most, static_cast<uint64_t>(batch.rows)}));
}

}  // namespace

Table::Table(std::vector<Listing> listings) : files(std::move(listings)) {
  for (uint32_t file = 0; file < files.size(); ++file) {
    const std::vector<Block>& batches = files[file].batches;
    if (!batches.empty()) fingerprint = HashCombine(fingerprint, files[file].ends_crc);
    int64_t record = 0;
    for (size_t first = 0, end = 0; first < batches.size(); first = end) {
      int64_t rows = 0;
      uint64_t bytes = 0;
      // Metadata counts too, or batches of nulls would make one endless chunk.
      const auto weight = [&](size_t at) {
        return batches[at].decoded_bytes + batches[at].head_size;
      };
      do {
        fingerprint = HashCombine(fingerprint, batches[end].head_crc);
        rows += batches[end].rows;
        bytes += weight(end);
        ++end;
      } while (end < batches.size() && bytes + weight(end) <= kChunkBytes);

      const int64_t count = CountPieces(batches[first]);
      for (int64_t at = 0, skipped = 0; at < count; ++at) {
        const int64_t own = rows / count + (at < rows % count ? 1 : 0);
        pieces.push_back({file, first, end, skipped, record});
        chunks.Add(own, bytes / count);
        skipped += own;
        record += own;
      }
    }
  }
}

}  // namespace recordmill::ipc
