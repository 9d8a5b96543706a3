#include "formats/tokens/source.h"

#include <numeric>

#include "base/dump_json.h"
#include "base/limits.h"
#include "columns/offsets.h"

namespace recordmill::tokens {
namespace {

constexpr const char* kColumn = "input_ids";

struct TokenChunk final : Chunk {
  /// What `starts` has for a document that was not asked for, or is past the limit of size.
  static constexpr uint64_t kUnread = UINT64_MAX;

  std::vector<uint64_t> bounds;
  std::vector<uint64_t> starts;  ///< Of each document in `tokens`, in bytes.
  Buffer tokens;
};

class TokenSource final : public Source {
 public:
  TokenSource(std::shared_ptr<const TokenTable> table, std::shared_ptr<SkipLog> skip_log,
              bool selected)
      : Source({{std::move(skip_log)},
                !table->shards().empty() && table->shards()[0].file().data->remote()}),
        table_(std::move(table)) {
    arrow::FieldVector fields;
    if (selected) fields.push_back(arrow::field(kColumn, arrow::large_list(table_->type()), false));
    schema_ = arrow::schema(std::move(fields));
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  const ChunkTable& chunks() const override { return table_->chunks(); }

  ChunkPtr Load(int64_t chunk) const override {
    std::vector<int64_t> rows(chunks().rows(chunk));
    std::iota(rows.begin(), rows.end(), 0);
    return LoadRows(chunk, rows);
  }

  RowAccess RowAccessOf(int64_t /*chunk*/, JudgedBy /*judge*/) const override {
    return {.single_rows = true};
  }

  ChunkPtr LoadRows(int64_t chunk, std::span<const int64_t> rows) const override {
    auto loaded = std::make_shared<TokenChunk>();
    if (!selected()) return loaded;
    const std::vector<uint64_t>& bounds = loaded->bounds = table_->Bounds(chunk);
    loaded->starts.resize(bounds.size() - 1, TokenChunk::kUnread);
    // A document that large has a chunk to itself.
    if (BytesOf(bounds.back() - bounds[0]) > kMaxRecordBytes.value() && bounds.size() == 2) {
      return loaded;
    }
    uint64_t size = 0;
    for (const int64_t row : rows) {
      loaded->starts[row] = size;
      size += BytesOf(bounds[row + 1] - bounds[row]);
    }
    loaded->tokens.Resize(size);
    // Neighbours are read together.
    for (size_t begin = 0, end = 1; begin < rows.size(); begin = end++) {
      while (end < rows.size() && rows[end] == rows[end - 1] + 1) ++end;
      const uint64_t first = bounds[rows[begin]];
      table_->Read(first, {loaded->tokens.data() + loaded->starts[rows[begin]],
                           BytesOf(bounds[rows[end - 1] + 1] - first)});
    }
    return loaded;
  }

  BatchPtr Gather(std::span<const RowRef> rows) const override {
    if (!selected()) return MakeBatch(schema_, rows.size(), {});
    OffsetsBuilder offsets;
    std::vector<Bytes> documents;
    documents.reserve(rows.size());
    for (const RowRef& ref : rows) {
      const auto& chunk = static_cast<const TokenChunk&>(*ref.chunk);
      const uint64_t length = chunk.bounds[ref.row + 1] - chunk.bounds[ref.row];
      if (chunk.starts[ref.row] == TokenChunk::kUnread) {
        throw BadRow(documents.size(), Kind::kLimit,
                     fmt::format("a document of {} tokens is past the limit that {} sets; pack() "
                                 "cuts it into rows without reading it whole",
                                 length, kMaxRecordBytes.variable));
      }
      offsets.Add(length);
      documents.push_back(chunk.tokens.bytes().subspan(chunk.starts[ref.row], BytesOf(length)));
    }
    Buffer tokens;
    tokens.Reserve(BytesOf(offsets.items()));
    for (const Bytes document : documents) tokens.Append(document);
    return MakeBatch(schema_, rows.size(),
                     {offsets.Finish(NumberArray(table_->type(), std::move(tokens)))});
  }

  // Any bytes are tokens, so checking the index against the file is all that can be done.
  bool vouched() const override { return true; }

  std::shared_ptr<const FlatLists> Flat(const std::string& column) const override {
    return selected() && column == kColumn ? table_ : nullptr;
  }

  SourcePtr Select(const std::vector<std::string>& columns) const override {
    return std::make_shared<TokenSource>(table_, skip_log(), !columns.empty());
  }

  RowLocation Locate(int64_t row) const override {
    const Pick pick = chunks().Find(row);
    const auto [shard, chunk] = table_->FindChunk(pick.chunk);
    const std::vector<uint64_t> bounds = shard.Bounds(chunk);
    return {.file = shard.file().data->path(),
            .offset = shard.file().ByteOf(bounds[pick.row]),
            .size = BytesOf(bounds[pick.row + 1] - bounds[pick.row]),
            .chunk = pick.chunk,
            .record = shard.starts()[chunk].document + pick.row};
  }

  ChunkLocation LocateChunk(int64_t chunk) const override {
    const auto [shard, number] = table_->FindChunk(chunk);
    const uint64_t first = shard.starts()[number].token;
    return {.file = shard.file().data->path(),
            .offset = shard.file().ByteOf(first),
            .size = BytesOf(shard.starts()[number + 1].token - first),
            .records = chunks().rows(chunk)};
  }

  Description Describe() const override {
    const std::vector<TokenShard>& shards = table_->shards();
    Description about{.format = "tokens"};
    about.payload = shards.empty() ? "" : shards[0].file().family;
    for (const TokenShard& shard : shards) {
      const File& data = *shard.file().data;
      about.shards.push_back({data.path(), data.size(), shard.starts().back().document});
    }
    about.metadata = DumpJson({{"dtype", table_->type()->name()}, {"tokens", table_->tokens()}});
    return about;
  }

  uint64_t Fingerprint() const override { return table_->fingerprint(); }

 private:
  bool selected() const { return schema_->num_fields() > 0; }
  uint64_t BytesOf(uint64_t tokens) const { return tokens * table_->type()->byte_width(); }

  std::shared_ptr<const TokenTable> table_;
  std::shared_ptr<arrow::Schema> schema_;
};

}  // namespace

SourcePtr MakeSource(std::shared_ptr<const TokenTable> table, std::shared_ptr<SkipLog> skip_log) {
  return std::make_shared<TokenSource>(std::move(table), std::move(skip_log), true);
}

}  // namespace recordmill::tokens
