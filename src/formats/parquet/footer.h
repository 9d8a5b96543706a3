#pragma once

#include <arrow/type_fwd.h>
#include <arrow/util/type_fwd.h>

#include <bitset>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/file.h"

namespace recordmill::pq {

/// A range of a file's bytes.
struct Extent {
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t size() const { return end - begin; }
};

/// A bit for each definition level.
using LevelSet = std::bitset<256>;

/// A stored column: the primitive at the end of one path through the schema.
struct Leaf {
  enum class Physical { kBoolean, kInt32, kInt64, kInt96, kFloat, kDouble, kBytes, kFixedBytes };

  std::string path{};
  Physical physical = Physical::kBoolean;
  size_t width = 0;  ///< Bytes per value: 1 for booleans, 0 for kBytes.
  uint8_t max_definition = 0;
  uint8_t max_repetition = 0;
};

/// A field of one file's schema, at any depth.
struct Node {
  /// In the types of columns/types.h. At every depth, nullable if this file may have a null there.
  std::shared_ptr<arrow::Field> field{};
  int slot_level = 0;     ///< From this definition level on, the field has a place in its array.
  int present_level = 0;  ///< From this definition level on it is not null. A list is not empty
                          ///< from the next level on.
  int repetition = 0;     ///< Up to this repetition level, a level begins a new value of the field.
  int first_leaf = 0;
  int end_leaf = 0;
  std::vector<Node> children{};
};

/// One leaf's pages in one row group. The footer has no checksum, so these numbers cannot be
/// trusted.
struct ColumnChunk {
  Extent extent{};
  Extent offset_index{};  ///< Empty if there is none.
  int64_t levels = 0;
  uint64_t uncompressed_bytes = 0;
  uint64_t decoded_bytes = 0;     ///< An estimate.
  uint64_t dictionary_bytes = 0;  ///< As stored; 0 where the footer does not tell.
  uint32_t pages = 1;             ///< An estimate.
  uint32_t encodings = ~0U;       ///< A bit for each encoding that a data page may have.
  arrow::Compression::type codec = arrow::Compression::UNCOMPRESSED;
  /// Whether the values may be strings from a dictionary, of which the footer counts each only
  /// once.
  bool may_expand = false;

  /// False if the writer gave the dictionary up part of the way, as it does when values seldom
  /// repeat.
  bool only_dictionary_pages() const {
    constexpr uint32_t kPlain = 1;
    return (encodings & kPlain) == 0 || encodings == ~0U;
  }
};

struct RowGroup {
  int64_t first_row = 0;
  int64_t rows = 0;
  Extent extent{};
  std::vector<ColumnChunk> columns{};  ///< By leaf.
};

/// What reading needs of a file's footer, in a tenth of the memory that libparquet's form takes.
struct Footer {
  std::shared_ptr<const File> file{};
  Extent extent{};  ///< Where the footer lies, without its length and the magic.
  std::vector<Leaf> leaves{};
  std::vector<Node> fields{};
  std::vector<RowGroup> groups{};
  std::vector<std::optional<int64_t>> nulls{};  ///< By leaf, where the statistics count them all.
  /// By leaf: the definition levels that may occur. All bits are set where the footer cannot tell.
  std::vector<LevelSet> levels{};
  int64_t rows = 0;
  std::string created_by{};
  std::shared_ptr<const arrow::KeyValueMetadata> metadata{};
  /// Arrow before 2.0 compressed version 2 pages whatever their headers said.
  bool always_compressed = false;
  uint32_t crc = 0;  ///< The footer's checksum. Its statistics tell apart files of one shape.
  /// The end of the file as it was read at open: the footer, and the bytes just before it.
  uint64_t tail_size = 0;
  uint32_t tail_crc = 0;

  /// Throws Error of kind kChanged unless the file is still the one that this footer came from. A
  /// file whose times or permissions have changed is that one if it still has the same tail.
  void CheckUnchanged() const;
};

struct FooterOptions {
  bool trust_statistics = true;
  arrow::TimeUnit::type int96_unit = arrow::TimeUnit::NANO;
};

/// Throws BadData.
Footer ReadFooter(std::shared_ptr<const File> file, const FooterOptions& options);

}  // namespace recordmill::pq
