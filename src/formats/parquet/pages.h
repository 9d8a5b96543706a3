#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/buffer.h"
#include "formats/parquet/fetcher.h"
#include "formats/parquet/footer.h"

namespace recordmill::pq {

struct PageHeader {
  enum Type { kData = 0, kIndex = 1, kDictionary = 2, kDataV2 = 3 };

  Extent body{};
  int32_t type = -1;
  int32_t uncompressed_size = -1;
  std::optional<uint32_t> crc{};
  int32_t count = -1;  ///< The number of levels, or of a dictionary's values.
  int32_t encoding = -1;
  // Version 1 data pages.
  int32_t definition_encoding = -1;
  int32_t repetition_encoding = -1;
  // Version 2 data pages.
  int32_t rows = -1;
  int32_t definition_size = 0;
  int32_t repetition_size = 0;
  bool compressed = true;

  bool has_rows() const { return type == kData || type == kDataV2; }
};

/// A page that is verified and decompressed. Levels take a byte each; a leaf whose highest level
/// is 0 has none of that kind.
struct Page {
  size_t count = 0;
  Bytes definition{};
  Bytes repetition{};
  Bytes values{};  ///< Still encoded. kPadding readable bytes follow.
};

/// Reads pages of one column chunk, in any order. libparquet's own reader does not tell where a
/// page lies, and its checksum is several times slower. Throws BadData. One thread at a time.
class PageReader {
 public:
  PageReader(Fetcher& fetcher, const Footer& footer, const Leaf& leaf, const ColumnChunk& column);
  ~PageReader();

  /// Reads the header of the page at the start of `extent`, which must hold the whole page.
  PageHeader ReadHeader(Extent extent);
  /// The page lasts until the next call on this reader or its fetcher. What lies before
  /// `read_ahead_to` may be wanted next.
  Page Read(const PageHeader& header, uint64_t read_ahead_to);

 private:
  Bytes Decompress(Bytes stored, size_t size);

  Fetcher& fetcher_;
  const Leaf& leaf_;
  const ColumnChunk& column_;
  bool always_compressed_;
  std::unique_ptr<arrow::util::Codec> codec_;
  Buffer plain_;
  Buffer definition_;
  Buffer repetition_;
};

/// Replaces `starts` with the positions of the levels that begin a row.
void FindRowStarts(Bytes repetition, std::vector<uint32_t>& starts);

}  // namespace recordmill::pq
