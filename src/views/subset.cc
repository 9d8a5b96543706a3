#include "views/subset.h"

#include <cassert>
#include <numeric>

#include "base/checksum.h"
#include "base/interruptible.h"
#include "base/lazy.h"
#include "contracts/flat_lists.h"
#include "source/gather.h"
#include "views/projection.h"

namespace recordmill {

/// The rows of its base that a subset has, given either as ranges or as a list. Immutable.
class RowSelection {
 public:
  explicit RowSelection(std::vector<RowRange> ranges) : ranges_(std::move(ranges)) {
    for (const auto& [begin, end] : ranges_) {
      assert(begin < end);
      starts_.push_back(size_);
      size_ += end - begin;
    }
  }
  explicit RowSelection(std::vector<int64_t> rows)
      : rows_(std::move(rows)),
        size_(std::ssize(rows_)),
        scattered_(!std::ranges::is_sorted(rows_)) {}

  int64_t size() const { return size_; }
  /// Whether the rows are a list that does not ascend.
  bool scattered() const { return scattered_; }

  int64_t BaseRow(int64_t row) const {
    if (!rows_.empty()) return rows_[row];
    const size_t range = std::ranges::upper_bound(starts_, row) - starts_.begin() - 1;
    return ranges_[range].first + row - starts_[range];
  }

  uint64_t Hash(uint64_t hash) const {
    for (const auto& [begin, end] : ranges_) hash = HashCombine(HashCombine(hash, begin), end);
    for (const int64_t row : rows_) hash = HashCombine(hash, row);
    return HashCombine(hash, size_);
  }

  ChunkTable Cut(const ChunkTable& base) const {
    return scattered_ ? CutEvenly(base) : CutAsBase(base);
  }

 private:
  /// Makes one chunk from the selected rows of each base chunk. It gets that chunk's full weight,
  /// since the base chunk may be loaded whole.
  ChunkTable CutAsBase(const ChunkTable& base) const {
    ChunkTable table;
    for (auto [row, end] : ranges_) {
      while (row < end) {
        const int64_t chunk = base.Find(row).chunk;
        const int64_t next = std::min(end, base.first_row(chunk + 1));
        table.AddOver(base, chunk, next - row, base.bytes(chunk));
        row = next;
      }
    }
    for (auto at = rows_.begin(); at != rows_.end();) {
      const int64_t chunk = base.Find(*at).chunk;
      const auto next = std::lower_bound(at, rows_.end(), base.first_row(chunk + 1));
      table.AddOver(base, chunk, next - at, base.bytes(chunk));
      at = next;
    }
    return table;
  }

  /// Scattered rows follow no chunks of the base, so they are grouped by size alone.
  ChunkTable CutEvenly(const ChunkTable& base) const {
    constexpr uint64_t kScatteredChunkBytes = kMiB;
    const uint64_t row_bytes = std::max<uint64_t>(base.total_bytes() / base.num_rows(), 1);
    const auto rows = static_cast<int64_t>(CeilDiv(kScatteredChunkBytes, row_bytes));
    ChunkTable table;
    for (int64_t left = size_; left > 0; left -= rows) {
      table.Add(std::min(left, rows), std::min(left, rows) * row_bytes);
    }
    return table;
  }

  // At most one of ranges_ and rows_ has entries. starts_ has each range's first row in the subset.
  std::vector<RowRange> ranges_;
  std::vector<int64_t> starts_;
  std::vector<int64_t> rows_;
  int64_t size_ = 0;
  bool scattered_ = false;
};

namespace {

class SelectedLists final : public FlatLists {
 public:
  SelectedLists(std::shared_ptr<const FlatLists> base,
                std::shared_ptr<const RowSelection> selection)
      : base_(std::move(base)), selection_(std::move(selection)) {}

  std::vector<Extent> Find(std::span<const int64_t> rows) const override {
    std::vector<int64_t> base_rows;
    for (const int64_t row : rows) base_rows.push_back(selection_->BaseRow(row));
    return base_->Find(base_rows);
  }
  void Read(uint64_t first, std::span<uint8_t> out) const override { base_->Read(first, out); }

 private:
  std::shared_ptr<const FlatLists> base_;
  std::shared_ptr<const RowSelection> selection_;
};

struct SubsetChunk final : Chunk {
  int64_t first_row = 0;  // In the view.
  /// The loaded chunk of the base. It is null in a scattered subset, whose rows may lie in more
  /// base chunks than fit in memory; Gather() then reads them.
  ChunkPtr base;
  int64_t base_first_row = 0;

  bool lost() const override { return base && base->lost(); }
};

class Subset final : public SourceView {
 public:
  /// `chunks` is shared with the subsets that differ from this one only in their columns.
  Subset(const SourcePtr& base, std::shared_ptr<const RowSelection> selection,
         std::shared_ptr<Lazy<ChunkTable>> chunks = std::make_shared<Lazy<ChunkTable>>())
      : SourceView(base, {.members = true}),
        selection_(std::move(selection)),
        chunks_(std::move(chunks)) {}

  Layer TopLayer() const override { return {.base = base(), .rows = selection_.get()}; }
  const ChunkTable& chunks() const override {
    return chunks_->Get([&] { return selection_->Cut(base()->chunks()); });
  }
  int64_t num_rows() const override { return selection_->size(); }

  ChunkPtr Load(int64_t chunk) const override {
    if (scattered()) return Wrap(chunk, nullptr);
    const int64_t base_chunk = BaseChunk(chunk);
    const bool few_rows = chunks().rows(chunk) * 4 < base()->chunks().rows(base_chunk);
    if (!few_rows || !base()->CanLoadRows(base_chunk)) return Wrap(chunk, base()->Load(base_chunk));
    std::vector<int64_t> all(chunks().rows(chunk));
    std::iota(all.begin(), all.end(), 0);
    return LoadRows(chunk, all);
  }

  RowAccess RowAccessOf(int64_t chunk, JudgedBy judge) const override {
    if (scattered()) return {.single_rows = true};
    return base()->RowAccessOf(BaseChunk(chunk), judge);
  }

  ReadCosts costs() const override {
    ReadCosts costs = base()->costs();
    if (!scattered()) return costs;
    costs.gather_reads = costs.gather_reads || !ReadsRowsAtFullSpeed(*base());
    costs.empty_chunks = true;
    return costs;
  }

  ChunkPtr LoadRows(int64_t chunk, std::span<const int64_t> rows) const override {
    if (scattered()) return Wrap(chunk, nullptr);
    const int64_t base_first = base()->chunks().first_row(BaseChunk(chunk));
    std::vector<int64_t> base_rows;
    for (const int64_t row : rows)
      base_rows.push_back(selection_->BaseRow(chunks().first_row(chunk) + row) - base_first);
    base_rows.erase(std::unique(base_rows.begin(), base_rows.end()), base_rows.end());
    return Wrap(chunk, base()->LoadRows(BaseChunk(chunk), base_rows));
  }

  BatchPtr Gather(std::span<const RowRef> rows) const override {
    std::vector<RowRef> refs;
    std::vector<Pick> picks;
    refs.reserve(rows.size());
    for (const RowRef& ref : rows) {
      CheckInterruptAt(refs.size());
      const auto& chunk = *static_cast<const SubsetChunk*>(ref.chunk);
      const int64_t row = selection_->BaseRow(chunk.first_row + ref.row);
      refs.push_back({chunk.base.get(), row - chunk.base_first_row, ref.chance});
      if (scattered()) picks.push_back(base()->chunks().Find(row));
    }
    return scattered() ? GatherPicks(*base(), picks, {}, ChancesOf(rows)) : base()->Gather(refs);
  }

  std::shared_ptr<const FlatLists> Flat(const std::string& column) const override {
    auto lists = base()->Flat(column);
    return lists ? std::make_shared<SelectedLists>(std::move(lists), selection_) : nullptr;
  }

  SourcePtr Select(const std::vector<std::string>& columns) const override {
    return std::make_shared<Subset>(base()->Select(columns), selection_, chunks_);
  }

  std::optional<Rearrangement> InStorageOrder(Reach reach) const override {
    const std::optional<Rearrangement> below =
        reach == Reach::kAllViews ? base()->InStorageOrder(reach) : std::nullopt;
    if (!below && !scattered()) return std::nullopt;
    // Where each row of the base has moved to.
    std::vector<int64_t> moved(below ? below->rows.size() : 0);
    for (int64_t row = 0; row < std::ssize(moved); ++row) moved[below->rows[row]] = row;

    std::vector<std::pair<int64_t, int64_t>> places(num_rows());  // Stored row, and own row.
    for (int64_t row = 0; row < num_rows(); ++row) {
      CheckInterruptAt(row);
      const int64_t in_base = selection_->BaseRow(row);
      places[row] = {below ? moved[in_base] : in_base, row};
    }
    SortInterruptibly(places);
    std::vector<int64_t> stored(places.size());
    std::vector<int64_t> own(places.size());
    for (size_t i = 0; i < places.size(); ++i) std::tie(stored[i], own[i]) = places[i];
    return Rearrangement{SubsetOf(below ? below->source : base(), std::move(stored)),
                         std::move(own)};
  }

  RowLocation Locate(int64_t row) const override {
    RowLocation location = base()->Locate(selection_->BaseRow(row));
    location.chunk = chunks().Find(row).chunk;
    return location;
  }

  ChunkLocation LocateChunk(int64_t chunk) const override {
    ChunkLocation location = base()->LocateChunk(BaseChunk(chunk));
    if (location.records != chunks().rows(chunk)) location.samples.reset();
    location.records = chunks().rows(chunk);
    return location;
  }

  uint64_t Fingerprint() const override { return selection_->Hash(base()->Fingerprint()); }

 private:
  SourcePtr Over(const SourcePtr& other) const override {
    return std::make_shared<Subset>(other, selection_);
  }

  bool scattered() const { return selection_->scattered(); }

  /// The base's chunk that holds the first row of this chunk: all its rows, unless scattered().
  int64_t BaseChunk(int64_t chunk) const {
    return base()->chunks().Find(selection_->BaseRow(chunks().first_row(chunk))).chunk;
  }

  ChunkPtr Wrap(int64_t chunk, ChunkPtr loaded) const {
    auto wrapped = std::make_shared<SubsetChunk>();
    wrapped->first_row = chunks().first_row(chunk);
    wrapped->base = std::move(loaded);
    wrapped->base_first_row = base()->chunks().first_row(BaseChunk(chunk));
    return wrapped;
  }

  std::shared_ptr<const RowSelection> selection_;
  std::shared_ptr<Lazy<ChunkTable>> chunks_;
};

}  // namespace

// Both functions put the subset underneath a projection, because Dataset::Unnest() needs to find
// that on top. A subset of a subset becomes one subset, so that it can be put in storage order.

SourcePtr RangesOf(const SourcePtr& base, std::vector<RowRange> ranges) {
  const Layer top = base->TopLayer();
  if (top.projection != nullptr) {
    return std::make_shared<ProjectedSource>(RangesOf(top.base, std::move(ranges)),
                                             *top.projection);
  }
  std::erase_if(ranges, [](const RowRange& range) { return range.first >= range.second; });
  if (top.rows == nullptr || !top.rows->scattered()) {
    return std::make_shared<Subset>(base, std::make_shared<RowSelection>(std::move(ranges)));
  }
  std::vector<int64_t> rows;
  for (const auto& [begin, end] : ranges) {
    for (int64_t row = begin; row < end; ++row) rows.push_back(row);
  }
  return SubsetOf(base, std::move(rows));
}

SourcePtr SubsetOf(const SourcePtr& base, std::vector<int64_t> rows) {
  const Layer top = base->TopLayer();
  if (top.projection != nullptr) {
    return std::make_shared<ProjectedSource>(SubsetOf(top.base, std::move(rows)), *top.projection);
  }
  if (top.rows == nullptr) {
    return std::make_shared<Subset>(base, std::make_shared<RowSelection>(std::move(rows)));
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    CheckInterruptAt(i);
    rows[i] = top.rows->BaseRow(rows[i]);
  }
  return SubsetOf(top.base, std::move(rows));
}

}  // namespace recordmill
