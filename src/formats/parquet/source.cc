#include "formats/parquet/source.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>

#include "base/lazy.h"
#include "columns/null_array.h"
#include "formats/parquet/assemble.h"
#include "formats/parquet/decoded_sizes.h"
#include "formats/parquet/describe.h"
#include "formats/parquet/merge.h"
#include "formats/parquet/table.h"
#include "source/decoded_chunk.h"

namespace recordmill::pq {
namespace {

/// What all selections of columns have in common.
struct Shared {
  Shared(std::vector<Footer> files, std::shared_ptr<SkipLog> log)
      : table(std::move(files)), fields(table.files), skip_log(std::move(log)) {}

  /// Made at the first call, which may read a little of the files.
  const Table& TableUnder(ChunkRules rules) const {
    if (IsVersion1(rules)) return table;
    const auto& sizes = decoded_sizes.Get([&] { return DecodedSizes(table.files); });
    const int number = static_cast<int>(rules) - static_cast<int>(ChunkRules::kLargePieces);
    return recut.at(number).Get([&] { return Table(table, rules, sizes); });
  }

  const Table table;
  Lazy<std::vector<uint64_t>> decoded_sizes;
  std::array<Lazy<Table>, 3> recut;  // One for each cut of order version 2.
  MergedFields fields;
  const std::shared_ptr<SkipLog> skip_log;
  Caches caches;
  std::atomic<bool> warned_of_shuffling = false;
};

std::shared_ptr<arrow::Schema> SchemaOf(std::span<const MergedField* const> columns,
                                        std::span<const Footer> files) {
  arrow::FieldVector fields;
  for (const MergedField* column : columns) fields.push_back(column->field);
  return arrow::schema(std::move(fields), files.empty() ? nullptr : files[0].metadata);
}

class ParquetSource final : public Source {
 public:
  ParquetSource(std::shared_ptr<Shared> shared, std::vector<const MergedField*> columns,
                ChunkRules rules = ChunkRules::kVersion1)
      : Source({{shared->skip_log},
                std::ranges::any_of(shared->TableUnder(rules).files,
                                    [](const Footer& at) { return at.file->remote(); })}),
        shared_(std::move(shared)),
        rules_(rules),
        table_(shared_->TableUnder(rules)),
        columns_(std::move(columns)),
        schema_(SchemaOf(columns_, table_.files)),
        packer_(*schema_) {}

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  const ChunkTable& chunks() const override { return table_.chunks; }

  ChunkPtr Load(int64_t chunk) const override {
    const Piece& piece = table_.pieces[chunk];
    return LoadRanges(piece, {&piece.rows, 1}, table_.chunks.rows(chunk));
  }

  RowAccess RowAccessOf(int64_t chunk, JudgedBy judge) const override {
    const Piece& piece = table_.pieces[chunk];
    if (judge == JudgedBy::kStoredBytes) {
      std::vector<int> all_leaves(table_.files[piece.file].leaves.size());
      std::iota(all_leaves.begin(), all_leaves.end(), 0);
      return {.single_rows = HasManyPages(chunk, all_leaves), .varies = true};
    }
    const std::vector<int> leaves = Leaves(piece.file);
    // Without an index the pages are found by their headers, which takes too many requests.
    const auto lacks_index = [&](int leaf) {
      return table_.GroupOf(piece).columns[leaf].offset_index.size() == 0;
    };
    if (table_.files[piece.file].file->remote() && std::ranges::any_of(leaves, lacks_index)) {
      return {};
    }
    return {.single_rows = HasManyPages(chunk, leaves)};
  }

  /// Judged by the first row group.
  ReadCosts costs() const override {
    ReadCosts costs;
    if (table_.pieces.empty()) return costs;
    for (const int leaf : Leaves(table_.pieces[0].file)) {
      const ColumnChunk& column = table_.GroupOf(table_.pieces[0]).columns[leaf];
      costs.page_bytes += column.uncompressed_bytes / column.pages;
    }
    return costs;
  }

  ChunkPtr LoadRows(int64_t chunk, std::span<const int64_t> rows) const override {
    if (rows.empty()) return Load(chunk);
    const Piece& piece = table_.pieces[chunk];
    std::vector<RowRange> ranges;
    for (const int64_t row : rows) {
      const int64_t in_group = piece.rows.begin + row;
      if (ranges.empty() || ranges.back().end != in_group) ranges.push_back({in_group});
      ranges.back().end = in_group + 1;
    }
    auto loaded = LoadRanges(piece, ranges, std::ssize(rows));
    loaded->rows.assign(rows.begin(), rows.end());
    return loaded;
  }

  BatchPtr Gather(std::span<const RowRef> rows) const override {
    return GatherDecoded(schema_, packer_, rows);
  }

  SourcePtr Select(const std::vector<std::string>& names) const override {
    std::vector<const MergedField*> columns;
    for (const int at : FindColumns(*schema_, names)) columns.push_back(columns_[at]);
    return std::make_shared<ParquetSource>(shared_, std::move(columns), rules_);
  }

  SourcePtr Under(ChunkRules rules) const override {
    if (&shared_->TableUnder(rules) == &table_) return shared_from_this();
    return std::make_shared<ParquetSource>(shared_, columns_, rules);
  }

  SourcePtr WithMember(const std::string& name) const override {
    std::vector<const MergedField*> columns = columns_;
    columns.push_back(shared_->fields.FindMember(name));
    if (columns.back() == nullptr) return nullptr;
    return std::make_shared<ParquetSource>(shared_, std::move(columns));
  }

  std::optional<Rearrangement> InStorageOrder(Reach reach) const override {
    // Only order version 1 asks with this reach, and only it shuffles large row groups whole.
    const bool version1 = reach == Reach::kOutermostSubset;
    if (version1 && !shared_->warned_of_shuffling.exchange(true)) WarnOfHugeGroup();
    return std::nullopt;
  }

  RowLocation Locate(int64_t row) const override {
    const Pick pick = table_.chunks.Find(row);
    const Piece& piece = table_.pieces[pick.chunk];
    const ChunkLocation chunk = LocateChunk(pick.chunk);
    return {chunk.file, chunk.offset, chunk.size, pick.chunk, FirstRecord(piece) + pick.row};
  }

  ChunkLocation LocateChunk(int64_t chunk) const override {
    const Piece& piece = table_.pieces[chunk];
    const Extent extent = table_.GroupOf(piece).extent;
    return {table_.files[piece.file].file->path(), extent.begin, extent.size(),
            table_.chunks.rows(chunk)};
  }

  Description Describe() const override { return DescribeFiles(table_.files, columns_); }
  uint64_t Fingerprint() const override { return table_.fingerprint; }

 private:
  int64_t FirstRecord(const Piece& piece) const {
    return table_.GroupOf(piece).first_row + piece.rows.begin;
  }

  /// Whether one page of each of these leaves is at most a quarter of what the chunk has of them.
  bool HasManyPages(int64_t chunk, std::span<const int> leaves) const {
    const RowGroup& group = table_.GroupOf(table_.pieces[chunk]);
    uint64_t all = 0;
    uint64_t one_page_each = 0;
    for (const int leaf : leaves) {
      const ColumnChunk& column = group.columns[leaf];
      all += column.uncompressed_bytes;
      one_page_each += column.uncompressed_bytes / column.pages;
    }
    return all / (group.rows / table_.chunks.rows(chunk)) >= 4 * one_page_each;
  }

  std::vector<int> Leaves(size_t file) const {
    std::vector<int> leaves;
    for (const MergedField* column : columns_) {
      const Node* node = column->nodes[file];
      if (node == nullptr) continue;
      for (int leaf = node->first_leaf; leaf < node->end_leaf; ++leaf) leaves.push_back(leaf);
    }
    return leaves;
  }

  std::vector<ArrayPtr> Decode(const Piece& piece, std::span<const RowRange> ranges,
                               int64_t rows) const {
    const Footer& footer = table_.files[piece.file];
    GroupReader reader(footer, table_.GroupOf(piece), ranges, Leaves(piece.file), shared_->caches);
    std::vector<ArrayPtr> arrays;
    for (const MergedField* column : columns_) {
      const Node* node = column->nodes[piece.file];
      if (node == nullptr) {
        arrays.push_back(NullArray(column->field->type(), rows));
        continue;
      }
      std::vector<LeafRows> leaves;
      for (int leaf = node->first_leaf; leaf < node->end_leaf; ++leaf) {
        leaves.push_back(reader.Read(leaf));
      }
      const ArrayPtr stored = Assemble(footer, *node, column->stored_type, rows, leaves);
      arrays.push_back(MemberArray(stored, column->path));
    }
    return arrays;
  }

  std::shared_ptr<DecodedChunk> LoadRanges(const Piece& piece, std::span<const RowRange> ranges,
                                           int64_t rows) const {
    const Footer& footer = table_.files[piece.file];
    auto chunk = std::make_shared<DecodedChunk>();
    try {
      chunk->columns = Decode(piece, ranges, rows);
      chunk->packed = packer_.Pack(chunk->columns, rows);
    } catch (const BadData& bad) {
      const Extent extent = table_.GroupOf(piece).extent;
      chunk->damage = Damage{.kind = bad.kind(),
                             .where = {footer.file->path(), extent.begin, FirstRecord(piece)},
                             .size = extent.size(),
                             .records_lost = piece.rows.end - piece.rows.begin,
                             .cause = fmt::format("row group {}, {}", piece.group, bad.what())};
    }
    footer.CheckUnchanged();
    return chunk;
  }

  /// A row group is huge if it is cut into pieces, and is most of the data or over a gibibyte.
  void WarnOfHugeGroup() const {
    for (const Piece& piece : table_.pieces) {
      const RowGroup& group = table_.GroupOf(piece);
      if (piece.rows.begin != 0 || piece.rows.end == group.rows) continue;
      const uint64_t bytes = DecodedBytes(group);
      if (bytes < kGiB && 2 * bytes <= table_.chunks.total_bytes()) continue;
      return Warn(fmt::format(
          "{}: row group {} holds {}, so it is read in runs of {} rows; where the shuffle window "
          "is smaller than the data, neighbouring rows stay together. Smaller row groups "
          "shuffle better",
          table_.files[piece.file].file->path(), piece.group, HumanBytes(bytes), piece.rows.end));
    }
  }

  std::shared_ptr<Shared> shared_;
  ChunkRules rules_;
  const Table& table_;
  std::vector<const MergedField*> columns_;
  std::shared_ptr<arrow::Schema> schema_;
  RowPacker packer_;
};

}  // namespace

SourcePtr MakeSource(std::vector<Footer> files, const OpenOptions& options,
                     std::shared_ptr<SkipLog> skip_log) {
  auto shared = std::make_shared<Shared>(std::move(files), std::move(skip_log));
  std::vector<const MergedField*> columns;
  for (const MergedField& column : shared->fields.columns()) {
    if (IsReadable(column, options)) columns.push_back(&column);
  }
  return std::make_shared<ParquetSource>(std::move(shared), std::move(columns));
}

}  // namespace recordmill::pq
