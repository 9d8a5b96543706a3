#include "packing/packed_source.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <numeric>

#include "base/checksum.h"
#include "base/interruptible.h"
#include "base/skip_log.h"
#include "views/source_view.h"

namespace recordmill::packing {
namespace {

/// Where tokens can be read piece by piece, a run of more bytes than this is cut into several
/// chunks. The order of an epoch depends on this value.
constexpr uint64_t kLargestFlatChunk = 16 * kMiB;

struct PackedChunk final : Chunk {
  /// The rows that were loaded, by their numbers within the chunk, ascending.
  std::vector<int64_t> numbers;
  Rows rows;
  std::vector<uint32_t> stored;  ///< DocumentRange::StoredIn() of each piece.
  Tokens tokens;
};

/// What a packed source shares with those that differ from it only in their selected columns.
struct Packing {
  Packing(const SourcePtr& source, std::shared_ptr<const Plan> plan,
          std::vector<PackedColumn> columns)
      : plan(std::move(plan)),
        columns(std::move(columns)),
        documents(DocumentsOf(source, *this->plan)) {
    uint64_t row_bytes = 0;
    for (const PackedColumn& column : this->columns) row_bytes += column.padding.size();
    if (this->plan->lengths) {
      GroupRuns(source->chunks(), row_bytes);
    } else {
      DivideRuns(row_bytes);
    }
  }

  /// Makes one chunk of all runs that start in the same chunk of the source, because reading any of
  /// them may mean decoding all of that chunk.
  void GroupRuns(const ChunkTable& base, uint64_t row_bytes) {
    const std::vector<Run>& runs = plan->runs;
    for (size_t begin = 0, end = 0; begin < runs.size(); begin = end) {
      const int64_t chunk = base.Find(runs[begin].first_document).chunk;
      while (end < runs.size() && runs[end].first_document < base.first_row(chunk + 1)) ++end;
      const int64_t rows = plan->first_rows[end] - plan->first_rows[begin];
      chunks.AddOver(base, chunk, rows, rows * row_bytes);
    }
  }

  /// Makes one chunk per run, or several of about equal size from a run that is too large.
  void DivideRuns(uint64_t row_bytes) {
    for (const Run& run : plan->runs) {
      const auto parts =
          std::min<int64_t>(run.rows, CeilDiv(run.rows * row_bytes, kLargestFlatChunk));
      for (int64_t part = 0; part < parts; ++part) {
        const int64_t rows = (run.rows + part) / parts;
        chunks.Add(rows, rows * row_bytes);
      }
    }
  }

  std::shared_ptr<const Plan> plan;
  std::vector<PackedColumn> columns;
  std::shared_ptr<const Documents> documents;
  ChunkTable chunks;
};

class PackedSource final : public SourceView {
 public:
  /// `selected` has the positions of the selected columns among those of RowFiller::Finish().
  PackedSource(const SourcePtr& source, std::shared_ptr<const Packing> packing,
               std::vector<int> selected)
      : SourceView(source, {}),
        packing_(std::move(packing)),
        plan_(*packing_->plan),
        selected_(std::move(selected)),
        schema_(SelectFields(*AllColumns(), selected_)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  const ChunkTable& chunks() const override { return packing_->chunks; }
  int64_t num_rows() const override { return plan_.rows(); }

  ChunkPtr Load(int64_t chunk) const override {
    std::vector<int64_t> rows(chunks().rows(chunk));
    std::iota(rows.begin(), rows.end(), 0);
    const bool chain_goes_on = chunks().ChainOf(chunk).end > chunk + 1;
    return Read(chunk, rows,
                chain_goes_on ? std::optional(FirstDocument(chunk + 1)) : std::nullopt);
  }

  RowAccess RowAccessOf(int64_t chunk, JudgedBy judge) const override {
    return base()->RowAccessOf(BaseChunk(chunk), judge);
  }
  ReadCosts costs() const override {
    // One row needs the layout of its whole run. Under best fit that costs as much as reading it.
    const bool by_run = plan_.rules.method == PackMethod::kBestFit && chunks().size() > 0;
    return {.page_bytes = std::max(base()->costs().page_bytes, by_run ? chunks().bytes(0) : 0)};
  }
  ChunkPtr LoadRows(int64_t chunk, std::span<const int64_t> rows) const override {
    return rows.empty() ? std::make_shared<PackedChunk>() : Read(chunk, rows, std::nullopt);
  }

  BatchPtr Gather(std::span<const RowRef> rows) const override {
    RowFiller filler(packing_->columns, rows.size(), plan_.rules.length);
    for (size_t i = 0; i < rows.size(); ++i) {
      CheckInterruptAt(i);
      const auto& chunk = static_cast<const PackedChunk&>(*rows[i].chunk);
      const size_t row =
          std::ranges::lower_bound(chunk.numbers, rows[i].row) - chunk.numbers.begin();
      for (size_t piece = chunk.rows.starts[row]; piece < chunk.rows.starts[row + 1]; ++piece) {
        AddPiece(chunk, piece, i, filler);
      }
      filler.EndRow();
    }
    const std::vector<ArrayPtr> all = filler.Finish();
    std::vector<ArrayPtr> columns;
    for (const int column : selected_) columns.push_back(all[column]);
    return MakeBatch(schema_, rows.size(), std::move(columns));
  }

  SourcePtr Select(const std::vector<std::string>& columns) const override {
    return std::make_shared<PackedSource>(base(), packing_, FindColumns(*AllColumns(), columns));
  }

  /// A row is located by the first of its documents.
  RowLocation Locate(int64_t row) const override {
    const size_t number = plan_.RunOf(row);
    const Run& run = plan_.runs[number];
    const DocumentRange range = packing_->documents->Range(run.first_document, run.end_document);
    const Rows rows = LayOut(plan_.rules, run, range.lengths);
    RowLocation location = base()->Locate(rows[row - plan_.first_rows[number]][0].document);
    location.chunk = chunks().Find(row).chunk;
    return location;
  }

  ChunkLocation LocateChunk(int64_t chunk) const override {
    ChunkLocation location = base()->LocateChunk(BaseChunk(chunk));
    location.records = chunks().rows(chunk);
    location.samples.reset();
    return location;
  }

  Description Describe() const override {
    Description about = base()->Describe();
    about.columns.clear();
    auto metadata = nlohmann::ordered_json::parse(about.metadata);
    metadata["packing"] = CountsAsJson();
    about.metadata = metadata.dump();
    return about;
  }

  uint64_t Fingerprint() const override {
    return HashCombine(base()->Fingerprint(), plan_.fingerprint);
  }

 private:
  SourcePtr Over(const SourcePtr& documents) const override {
    auto packing = std::make_shared<Packing>(documents, packing_->plan, packing_->columns);
    return std::make_shared<PackedSource>(documents, std::move(packing), selected_);
  }

  std::shared_ptr<arrow::Schema> AllColumns() const {
    arrow::FieldVector fields;
    const auto add = [&](const std::string& name, const TypePtr& element) {
      const int64_t shape[] = {static_cast<int64_t>(plan_.rules.length)};
      fields.push_back(arrow::field(name, ShapedType(element, shape), false));
    };
    for (const auto& field : base()->schema()->fields()) {
      add(field->name(), ElementType(field->type()));
    }
    add(kPositionColumn, arrow::int32());
    add(kSegmentColumn, arrow::int32());
    return arrow::schema(std::move(fields));
  }

  int64_t FirstDocument(int64_t chunk) const {
    return plan_.runs[plan_.RunOf(chunks().first_row(chunk))].first_document;
  }
  int64_t BaseChunk(int64_t chunk) const {
    return base()->chunks().Find(FirstDocument(chunk)).chunk;
  }

  /// Lays out the runs that hold these rows, and reads their tokens. `next` is passed to
  /// Documents::Read().
  ChunkPtr Read(int64_t chunk, std::span<const int64_t> rows, std::optional<int64_t> next) const {
    const int64_t first_row = chunks().first_row(chunk);
    const DocumentRange range =
        packing_->documents->Range(plan_.runs[plan_.RunOf(first_row + rows.front())].first_document,
                                   plan_.runs[plan_.RunOf(first_row + rows.back())].end_document);
    auto loaded = std::make_shared<PackedChunk>();
    loaded->numbers.assign(rows.begin(), rows.end());
    std::vector<Piece>& pieces = loaded->rows.pieces;
    while (!rows.empty()) {
      const size_t number = plan_.RunOf(first_row + rows.front());
      const Run& run = plan_.runs[number];
      const Rows of_run = LayOut(
          plan_.rules, run,
          std::span(range.lengths)
              .subspan(run.first_document - range.first, run.end_document - run.first_document));
      const int64_t shift = first_row - plan_.first_rows[number];
      for (; !rows.empty() && rows.front() + shift < run.rows; rows = rows.subspan(1)) {
        const std::span<const Piece> row = of_run[rows.front() + shift];
        pieces.insert(pieces.end(), row.begin(), row.end());
        loaded->rows.starts.push_back(pieces.size());
      }
    }
    loaded->stored.reserve(pieces.size());
    for (const Piece& piece : pieces) loaded->stored.push_back(range.StoredIn(piece));
    loaded->tokens = packing_->documents->Read(range, pieces, next);
    return loaded;
  }

  /// This is the only Source that skips damage itself. Its caller could only drop the whole row,
  /// whereas here just the damaged document becomes padding.
  void AddPiece(const PackedChunk& chunk, size_t piece, size_t row, RowFiller& filler) const {
    const auto& [document, offset, count] = chunk.rows.pieces[piece];
    const auto lost = chunk.tokens.lost.find(document);
    if (lost == chunk.tokens.lost.end()) {
      filler.AddPiece(&chunk.tokens.starts[piece * packing_->columns.size()], chunk.stored[piece],
                      count);
      return;
    }
    if (!skip_log()->skipping()) throw BadRow(row, lost->second);
    skip_log()->Report(lost->second);
    filler.AddPadding(count);
  }

  nlohmann::ordered_json CountsAsJson() const {
    const Counts& counts = plan_.counts;
    const uint64_t places = plan_.rows() * plan_.rules.length;
    const uint64_t repeats = std::max<int64_t>(plan_.rows() - 1, 0) * plan_.rules.overlap;
    const uint64_t padding = places - counts.tokens - repeats;
    const double fill =
        places == 0 ? 1 : static_cast<double>(places - padding) / static_cast<double>(places);
    return {{"documents", base()->num_rows()},
            {"tokens", counts.tokens},
            {"padding", padding},
            {"fill", std::round(fill * 1e6) / 1e6},
            {"split_documents", counts.split_documents},
            {"truncated_documents", counts.truncated_documents},
            {"dropped_documents", counts.dropped_documents},
            {"dropped_tokens", counts.dropped_tokens}};
  }

  std::shared_ptr<const Packing> packing_;
  const Plan& plan_;
  std::vector<int> selected_;
  std::shared_ptr<arrow::Schema> schema_;
};

}  // namespace

SourcePtr MakePackedSource(const SourcePtr& source, Plan plan, std::vector<PackedColumn> columns) {
  std::vector<int> all(columns.size() + 2);
  std::iota(all.begin(), all.end(), 0);
  auto packing = std::make_shared<Packing>(source, std::make_shared<Plan>(std::move(plan)),
                                           std::move(columns));
  return std::make_shared<PackedSource>(source, std::move(packing), std::move(all));
}

}  // namespace recordmill::packing
