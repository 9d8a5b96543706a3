#include "views/side_columns.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <numeric>

#include "base/checksum.h"
#include "base/fail.h"
#include "source/gather.h"
#include "views/source_view.h"

namespace recordmill {
namespace {

struct PairedChunk final : Chunk {
  ChunkPtr base;           ///< Null if no column of the base is selected.
  int64_t first_row = 0;   ///< In the data set.
  int64_t first_side = 0;  ///< The number of side[0].
  /// The side's chunks that overlap this one. Null where none of their rows was asked for.
  std::vector<ChunkPtr> side;
};

/// Returns the base's chunks, each with its rows' share of the side's weight added. The weights do
/// not depend on the selected columns, because the order of an epoch must not.
ChunkTable WeighTogether(const ChunkTable& base, const ChunkTable& side) {
  ChunkTable table;
  for (int64_t chunk = 0; chunk < base.size(); ++chunk) {
    uint64_t bytes = base.bytes(chunk);
    for (int64_t row = base.first_row(chunk); row < base.first_row(chunk + 1);) {
      const int64_t other = side.Find(row).chunk;
      const int64_t end = std::min(base.first_row(chunk + 1), side.first_row(other + 1));
      bytes += side.bytes(other) * (end - row) / side.rows(other);
      row = end;
    }
    table.AddOver(base, chunk, base.rows(chunk), bytes);
  }
  return table;
}

/// Rows are paired by position, so this view never puts its base in storage order.
class SideColumns final : public ForwardingSource {
 public:
  /// Each of `names` comes from the side if that has it, and else from `source`.
  static SourcePtr Make(const Source& source, const Source& side,
                        const std::vector<std::string>& names,
                        std::shared_ptr<const ChunkTable> chunks) {
    std::vector<std::string> own;
    std::vector<std::string> added;
    arrow::FieldVector fields;
    for (const std::string& name : names) {
      const auto field = side.schema()->GetFieldByName(name);
      if (field) {
        added.push_back(name);
      } else {
        own.push_back(name);
      }
      fields.push_back(field ? field : source.schema()->GetFieldByName(name));
    }
    return std::make_shared<SideColumns>(source.Select(own), side.Select(added),
                                         arrow::schema(fields, source.schema()->metadata()),
                                         std::move(chunks));
  }

  SideColumns(const SourcePtr& source, SourcePtr side, std::shared_ptr<arrow::Schema> schema,
              std::shared_ptr<const ChunkTable> chunks)
      : ForwardingSource(source, ProvenanceOf(*source, *side)),
        side_(std::move(side)),
        schema_(std::move(schema)),
        chunks_(std::move(chunks)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  const ChunkTable& chunks() const override { return *chunks_; }
  uint64_t Fingerprint() const override {
    return HashCombine(base()->Fingerprint(), side_->Fingerprint());
  }

  RowAccess RowAccessOf(int64_t chunk, JudgedBy judge) const override {
    // The answer depends on which of the two sides the selected columns come from.
    if (judge == JudgedBy::kStoredBytes) return {.varies = true};
    const int64_t other = side_->chunks().Find(chunks().first_row(chunk)).chunk;
    return {.single_rows = (!Reads(*base()) || base()->CanLoadRows(chunk)) &&
                           (!Reads(*side_) || side_->CanLoadRows(other))};
  }
  ReadCosts costs() const override {
    const ReadCosts own = Reads(*base()) ? base()->costs() : ReadCosts();
    const ReadCosts side = Reads(*side_) ? side_->costs() : ReadCosts();
    return {own.page_bytes + side.page_bytes, own.gather_reads || side.gather_reads};
  }

  ChunkPtr Load(int64_t chunk) const override {
    std::vector<int64_t> rows(chunks().rows(chunk));
    std::iota(rows.begin(), rows.end(), 0);
    return Pair(chunk, Reads(*base()) ? base()->Load(chunk) : nullptr, rows);
  }

  ChunkPtr LoadRows(int64_t chunk, std::span<const int64_t> rows) const override {
    return Pair(chunk, Reads(*base()) ? base()->LoadRows(chunk, rows) : nullptr, rows);
  }

  BatchPtr Gather(std::span<const RowRef> rows) const override {
    std::vector<RowRef> own_refs;
    std::vector<RowRef> side_refs;
    std::vector<Pick> picks;
    for (const RowRef& ref : rows) {
      const auto& chunk = *static_cast<const PairedChunk*>(ref.chunk);
      own_refs.push_back({chunk.base.get(), ref.row, ref.chance});
      if (!Reads(*side_)) continue;
      const Pick& pick = picks.emplace_back(side_->chunks().Find(chunk.first_row + ref.row));
      side_refs.push_back({chunk.side[pick.chunk - chunk.first_side].get(), pick.row});
    }
    const BatchPtr own = Reads(*base()) ? base()->Gather(own_refs) : nullptr;
    BatchPtr added;
    try {
      if (Reads(*side_)) added = side_->Gather(side_refs);
    } catch (const BadRow& bad) {
      throw BadRow(bad.row, DamageOf(*side_, picks[bad.row], bad));
    }
    // Each side has its columns in the order of the schema.
    std::vector<ArrayPtr> columns;
    int next_own = 0;
    int next_added = 0;
    for (const auto& field : schema_->fields()) {
      const bool is_added = side_->schema()->GetFieldIndex(field->name()) >= 0;
      columns.push_back(is_added ? added->column_data(next_added++) : own->column_data(next_own++));
    }
    return MakeBatch(schema_, rows.size(), std::move(columns));
  }

  SourcePtr Select(const std::vector<std::string>& columns) const override {
    return Make(*base(), *side_, columns, chunks_);
  }

  SourcePtr Under(ChunkRules rules) const override {
    // No saved state of this view was ever made under kJoinsByReader.
    if (rules == ChunkRules::kJoinsByReader) rules = ChunkRules::kVersion1;
    const SourcePtr own = base()->Under(rules);
    SourcePtr side = side_->Under(rules);
    if (own == base() && side == side_) return shared_from_this();
    auto chunks = std::make_shared<const ChunkTable>(WeighTogether(own->chunks(), side->chunks()));
    return std::make_shared<SideColumns>(own, std::move(side), schema_, std::move(chunks));
  }

 private:
  static bool Reads(const Source& source) { return source.schema()->num_fields() > 0; }

  static Provenance ProvenanceOf(const Source& source, const Source& side) {
    Provenance both = CombinedProvenance(source, side);
    if (!Reads(source)) both.remote = side.remote();
    return both;
  }

  ChunkPtr Pair(int64_t chunk, ChunkPtr loaded, std::span<const int64_t> rows) const {
    auto paired = std::make_shared<PairedChunk>();
    paired->base = std::move(loaded);
    paired->first_row = chunks().first_row(chunk);
    if (!Reads(*side_) || rows.empty()) return paired;

    std::vector<Pick> picks;
    for (const int64_t row : rows) picks.push_back(side_->chunks().Find(paired->first_row + row));
    std::vector<RowRef> refs(picks.size(), RowRef{nullptr, 0});
    const std::vector<ChunkPtr> held = ResolvePicks(*side_, picks, refs);
    paired->first_side = picks.front().chunk;
    paired->side.resize(picks.back().chunk - picks.front().chunk + 1);
    // The chunks come in the order of their numbers, as the picks do.
    auto next = held.begin();
    for (const Pick& pick : picks) {
      ChunkPtr& side = paired->side[pick.chunk - paired->first_side];
      if (!side) side = *next++;
    }
    return paired;
  }

  SourcePtr side_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<const ChunkTable> chunks_;
};

}  // namespace

SourcePtr WithSideColumns(const Source& source, const Source& side) {
  if (side.num_rows() != source.num_rows()) {
    WrongCall("the added columns have {} rows, but the data set has {}", side.num_rows(),
              source.num_rows());
  }
  std::vector<std::string> names = source.schema()->field_names();
  for (const std::string& name : side.schema()->field_names()) {
    if (source.schema()->GetFieldIndex(name) < 0) names.push_back(name);
  }
  auto chunks = std::make_shared<const ChunkTable>(WeighTogether(source.chunks(), side.chunks()));
  return SideColumns::Make(source, side, names, std::move(chunks));
}

}  // namespace recordmill
