#include "formats/arrow/source.h"

#include <arrow/util/key_value_metadata.h>

#include <list>
#include <nlohmann/json.hpp>

#include "columns/normalize.h"
#include "columns/null_array.h"
#include "columns/widen.h"
#include "formats/arrow/array_reader.h"
#include "formats/arrow/table.h"
#include "source/class_names.h"
#include "source/decoded_chunk.h"
#include "source/merged_columns.h"

namespace recordmill::ipc {
namespace {

using Columns = std::vector<std::shared_ptr<const MergedColumn>>;
/// The rows [first, second) of a chunk.
using Rows = std::pair<int64_t, int64_t>;

FileFields FieldsOf(const Listing& listing) {
  FileFields file{listing.file->path(), !listing.batches.empty(), {}};
  for (const StoredField& field : listing.schema.batch.fields) {
    // The null type stands in for one that cannot be read, which MakeSource() refuses.
    file.fields.push_back(
        listing.schema.UnreadableType(field).empty()
            ? listing.schema.Normalized(field, listing.nulls, listing.dictionary_nulls)
            : arrow::field(field.field->name(), arrow::null()));
  }
  return file;
}

/// What all selections of columns have in common.
struct Shared {
  Shared(std::vector<Listing> files, std::shared_ptr<SkipLog> log)
      : table(std::move(files)), skip_log(std::move(log)) {
    for (const Listing& listing : table.files) fields.push_back(FieldsOf(listing));
  }

  const Table table;
  std::vector<FileFields> fields;  // By file.
  const std::shared_ptr<SkipLog> skip_log;
};

std::optional<Error> FindUnreadable(const Table& table, const MergedColumn& column) {
  for (size_t file = 0; file < table.files.size(); ++file) {
    if (column.places[file] < 0) continue;
    const FileSchema& schema = table.files[file].schema;
    const std::string type = schema.UnreadableType(schema.batch.fields[column.places[file]]);
    if (type.empty()) continue;
    return Error(Kind::kUnsupported, {table.files[file].file->path()},
                 fmt::format("column '{}' has the type {}, which cannot be read; leave it out with "
                             "`columns`",
                             column.field->name(), type));
  }
  return std::nullopt;
}

std::shared_ptr<arrow::Schema> SchemaOf(const Columns& columns, const Table& table) {
  arrow::FieldVector fields;
  for (const auto& column : columns) fields.push_back(column->field);
  return arrow::schema(fields, table.files.empty() ? nullptr : table.files[0].schema.metadata);
}

class ArrowSource final : public Source {
 public:
  ArrowSource(std::shared_ptr<const Shared> shared, Columns columns)
      : Source({{shared->skip_log},
                std::ranges::any_of(shared->table.files,
                                    [](const Listing& at) { return at.file->remote(); })}),
        shared_(std::move(shared)),
        table_(shared_->table),
        columns_(std::move(columns)),
        schema_(SchemaOf(columns_, table_)),
        packer_(*schema_) {}

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  const ChunkTable& chunks() const override { return table_.chunks; }

  ChunkPtr Load(int64_t chunk) const override {
    return LoadRanges(chunk, {{0, table_.chunks.rows(chunk)}});
  }

  RowAccess RowAccessOf(int64_t chunk, JudgedBy judge) const override {
    // In a bucket, each buffer of a row would cost a request.
    if (judge == JudgedBy::kThisReader && FileOf(chunk).file->remote()) return {};
    return {.single_rows = !table_.BatchesOf(table_.pieces[chunk])[0].compressed, .varies = true};
  }

  ChunkPtr LoadRows(int64_t chunk, std::span<const int64_t> rows) const override {
    if (rows.empty()) return Load(chunk);
    std::vector<Rows> ranges;
    for (const int64_t row : rows) {
      if (ranges.empty() || ranges.back().second != row) ranges.emplace_back(row, row);
      ranges.back().second = row + 1;
    }
    auto loaded = LoadRanges(chunk, std::move(ranges));
    loaded->rows.assign(rows.begin(), rows.end());
    return loaded;
  }

  BatchPtr Gather(std::span<const RowRef> rows) const override {
    return GatherDecoded(schema_, packer_, rows);
  }

  SourcePtr Select(const std::vector<std::string>& names) const override {
    Columns columns;
    for (const int at : FindColumns(*schema_, names)) columns.push_back(columns_[at]);
    return std::make_shared<ArrowSource>(shared_, std::move(columns));
  }

  SourcePtr WithMember(const std::string& name) const override {
    std::optional<MergedColumn> member = MergeMember(shared_->fields, name);
    if (!member) return nullptr;
    if (const auto unreadable = FindUnreadable(table_, *member)) throw Error(*unreadable);
    Columns columns = columns_;
    columns.push_back(std::make_shared<const MergedColumn>(*std::move(member)));
    return std::make_shared<ArrowSource>(shared_, std::move(columns));
  }

  RowLocation Locate(int64_t row) const override {
    const Pick pick = table_.chunks.Find(row);
    const ChunkLocation chunk = LocateChunk(pick.chunk);
    const int64_t record = table_.pieces[pick.chunk].first_record + pick.row;
    return {chunk.file, chunk.offset, chunk.size, pick.chunk, record};
  }

  ChunkLocation LocateChunk(int64_t chunk) const override {
    const std::span<const Block> batches = table_.BatchesOf(table_.pieces[chunk]);
    // A footer may list batches in any order.
    const uint64_t begin = std::ranges::min(batches, {}, &Block::offset).offset;
    const uint64_t end = std::ranges::max(batches, {}, &Block::offset).end();
    return {FileOf(chunk).file->path(), begin, end - begin, table_.chunks.rows(chunk)};
  }

  Description Describe() const override {
    Description description{.format = "arrow"};
    ClassNames classes;
    std::map<std::string, std::string> pairs;
    size_t batches = 0;
    for (const Listing& listing : table_.files) {
      description.shards.push_back(
          {listing.file->path(), listing.file->size(), listing.CountRows(), listing.codec});
      batches += listing.batches.size();
      const arrow::KeyValueMetadata* metadata = listing.schema.metadata.get();
      classes.Add(metadata);
      if (metadata == nullptr) continue;
      for (auto& pair : metadata->sorted_pairs()) pairs.insert(std::move(pair));
    }
    description.classes = classes.Agreed();
    const nlohmann::json all = {{"record_batches", batches}, {"key_value", pairs}};
    description.metadata = all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    return description;
  }

  uint64_t Fingerprint() const override { return table_.fingerprint; }

 private:
  const Listing& FileOf(int64_t chunk) const { return table_.files[table_.pieces[chunk].file]; }

  /// All of the chunk's batches, where that costs less than a read for each buffer of each span.
  Fetched Fetch(int64_t chunk, size_t ranges) const {
    // A local read costs as much as copying this many bytes.
    constexpr uint64_t kBytesPerRead = 4 * kKiB;
    constexpr uint64_t kBytesPerRequest = 4 * kMiB;
    const File& file = *FileOf(chunk).file;
    const ChunkLocation place = LocateChunk(chunk);
    const size_t spans = std::max(ranges, table_.BatchesOf(table_.pieces[chunk]).size());
    const uint64_t reads = spans * (columns_.size() + 1);
    const uint64_t worth = file.remote() ? kBytesPerRequest : reads * kBytesPerRead;
    if (place.size > std::min(worth, kBytesPerRequest)) return {};
    return {place.offset, file.Read(place.offset, place.size)};
  }

  /// Cuts ascending `ranges` at the ends of batches, and opens those that they touch.
  std::vector<Span> FindSpans(int64_t chunk, std::vector<Rows> ranges,
                              std::list<Body>& bodies) const {
    const Piece& piece = table_.pieces[chunk];
    const Listing& listing = FileOf(chunk);
    const Fetched fetched = Fetch(chunk, ranges.size());
    std::vector<Span> spans;
    auto range = ranges.begin();
    int64_t first = -piece.skipped_rows;  // The batch's first row, counted in the chunk.
    for (const Block& batch : table_.BatchesOf(piece)) {
      const int64_t end = first + batch.rows;
      if (range != ranges.end() && range->first < end) {
        bodies.emplace_back(*listing.file, batch, listing.schema.batch, fetched);
      }
      while (range != ranges.end() && range->first < end) {
        const int64_t stop = std::min(range->second, end);
        spans.push_back({&bodies.back(), range->first - first, stop - first});
        range->first = stop;
        if (stop == range->second) ++range;
      }
      first = end;
    }
    return spans;
  }

  ArrayPtr Decode(const MergedColumn& column, uint32_t file, std::span<const Span> spans,
                  int64_t rows) const try {
    const int place = column.places[file];
    if (place < 0) return NullArray(column.field->type(), rows);
    const Listing& listing = table_.files[file];
    const TypePtr own =
        PrunedType(WithInnerMarks(shared_->fields[file].fields[place])->type(), column.path);
    const ArrayPtr stored = ReadArray(listing, listing.schema.batch.fields[place], own, spans);
    return MemberArray(WidenArray(stored, column.stored_type), column.path);
  } catch (const BadData& bad) {
    throw BadData(bad.kind(), fmt::format("column '{}': {}", column.field->name(), bad.what()));
  }

  std::shared_ptr<DecodedChunk> LoadRanges(int64_t chunk, std::vector<Rows> ranges) const {
    const Piece& piece = table_.pieces[chunk];
    int64_t rows = 0;
    for (const auto& [begin, end] : ranges) rows += end - begin;
    auto loaded = std::make_shared<DecodedChunk>();
    try {
      std::list<Body> bodies;
      const std::vector<Span> spans = FindSpans(chunk, std::move(ranges), bodies);
      for (const auto& column : columns_) {
        loaded->columns.push_back(Decode(*column, piece.file, spans, rows));
      }
      loaded->packed = packer_.Pack(loaded->columns, rows);
    } catch (const BadData& bad) {
      const ChunkLocation place = LocateChunk(chunk);
      loaded->damage = Damage{.kind = bad.kind(),
                              .where = {place.file, place.offset, piece.first_record},
                              .size = place.size,
                              .records_lost = place.records,
                              .cause = bad.what()};
    }
    FileOf(chunk).CheckUnchanged();
    return loaded;
  }

  std::shared_ptr<const Shared> shared_;
  const Table& table_;
  Columns columns_;
  std::shared_ptr<arrow::Schema> schema_;
  RowPacker packer_;
};

}  // namespace

SourcePtr MakeSource(std::vector<Listing> files, const OpenOptions& options,
                     std::shared_ptr<SkipLog> skip_log) {
  auto shared = std::make_shared<const Shared>(std::move(files), std::move(skip_log));
  Columns columns;
  for (MergedColumn& column : MergeColumns(shared->fields)) {
    if (!column.clash) column.clash = FindUnreadable(shared->table, column);
    if (!IsReadable(column, options)) continue;
    columns.push_back(std::make_shared<const MergedColumn>(std::move(column)));
  }
  return std::make_shared<ArrowSource>(std::move(shared), std::move(columns));
}

}  // namespace recordmill::ipc
