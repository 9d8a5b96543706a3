#include "views/subset.h"

#include <numeric>

#include "base/checksum.h"
#include "base/interruptible.h"
#include "base/lazy.h"
#include "contracts/flat_lists.h"
#include "source/gather.h"
#include "views/projection.h"

namespace recordmill {
namespace {

/// Rows in no stored order are grouped into chunks of about this much.
constexpr uint64_t kScatteredChunkBytes = kMiB;

/// Which rows of the base a view has, as ranges or as a list, and how they fall into chunks.
class Choice {
 public:
  explicit Choice(std::vector<RowRange> ranges) : ranges_(std::move(ranges)) {
    for (const auto& [begin, end] : ranges_)
      starts_.push_back(std::exchange(size_, size_ + end - begin));
  }
  explicit Choice(std::vector<int64_t> rows)
      : rows_(std::move(rows)),
        size_(std::ssize(rows_)),
        scattered_(!std::ranges::is_sorted(rows_)) {}

  int64_t size() const { return size_; }
  bool scattered() const { return scattered_; }
  const std::vector<int64_t>& rows() const { return rows_; }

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
  /// One chunk for the rows of each base chunk. It weighs as much, since that may be loaded whole.
  ChunkTable CutAsBase(const ChunkTable& base) const {
    ChunkTable table;
    for (auto [row, end] : ranges_) {
      while (row < end) {
        const int64_t chunk = base.Find(row).chunk;
        const int64_t next = std::min(end, base.first_row(chunk + 1));
        table.AddOver(base, chunk, next - std::exchange(row, next), base.bytes(chunk));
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

  ChunkTable CutEvenly(const ChunkTable& base) const {
    const uint64_t row_bytes = std::max<uint64_t>(base.total_bytes() / base.num_rows(), 1);
    const auto rows = static_cast<int64_t>(CeilDiv(kScatteredChunkBytes, row_bytes));
    ChunkTable table;
    for (int64_t left = size_; left > 0; left -= rows) {
      table.Add(std::min(left, rows), std::min(left, rows) * row_bytes);
    }
    return table;
  }

  std::vector<RowRange> ranges_;
  std::vector<int64_t> starts_;
  std::vector<int64_t> rows_;
  int64_t size_ = 0;
  bool scattered_ = false;
};

class ChosenLists final : public FlatLists {
 public:
  ChosenLists(std::shared_ptr<const FlatLists> base, std::shared_ptr<const Choice> choice)
      : base_(std::move(base)), choice_(std::move(choice)) {}

  std::vector<Extent> Find(std::span<const int64_t> rows) const override {
    std::vector<int64_t> base_rows;
    for (const int64_t row : rows) base_rows.push_back(choice_->BaseRow(row));
    return base_->Find(base_rows);
  }
  void Read(uint64_t first, std::span<uint8_t> out) const override { base_->Read(first, out); }

 private:
  std::shared_ptr<const FlatLists> base_;
  std::shared_ptr<const Choice> choice_;
};

struct SubsetChunk final : Chunk {
  int64_t first_row = 0;  // In the view.
  /// Of a chunk in stored order: the base chunk. A scattered one holds nothing, since its rows may
  /// lie in more base chunks than fit in memory; Gather() reads them.
  ChunkPtr base;
  int64_t base_first_row = 0;

  bool lost() const override { return base && base->lost(); }
};

class Subset final : public SourceView {
 public:
  /// `chunks` is shared with the subsets that differ from this one only in their columns.
  Subset(SourcePtr base, std::shared_ptr<const Choice> choice,
         std::shared_ptr<Lazy<ChunkTable>> chunks = std::make_shared<Lazy<ChunkTable>>())
      : SourceView(std::move(base)), choice_(std::move(choice)), chunks_(std::move(chunks)) {}

  /// A subset of this one, as a subset of its base, so that it can be put in stored order.
  SourcePtr Narrowed(std::vector<int64_t> rows) const {
    for (size_t i = 0; i < rows.size(); ++i) {
      CheckInterruptAt(i);
      rows[i] = choice_->BaseRow(rows[i]);
    }
    return SubsetOf(base(), std::move(rows));
  }
  bool scattered() const { return choice_->scattered(); }

  const ChunkTable& chunks() const override {
    return chunks_->Get([&] { return choice_->Cut(base()->chunks()); });
  }
  int64_t num_rows() const override { return choice_->size(); }

  ChunkPtr Load(int64_t chunk) const override {
    const bool sparse = !scattered() && base()->CanLoadRows(BaseChunk(chunk)) &&
                        chunks().rows(chunk) * 4 < base()->chunks().rows(BaseChunk(chunk));
    if (!sparse) return Wrap(chunk, scattered() ? nullptr : base()->Load(BaseChunk(chunk)));
    std::vector<int64_t> all(chunks().rows(chunk));
    std::iota(all.begin(), all.end(), 0);
    return LoadRows(chunk, all);
  }

  bool CanLoadRows(int64_t chunk) const override {
    return scattered() || base()->CanLoadRows(BaseChunk(chunk));
  }

  RowAccess StoredRowAccess(int64_t chunk) const override {
    return scattered() ? RowAccess{.single_rows = true} : base()->StoredRowAccess(BaseChunk(chunk));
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
      base_rows.push_back(choice_->BaseRow(chunks().first_row(chunk) + row) - base_first);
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
      const int64_t row = choice_->BaseRow(chunk.first_row + ref.row);
      refs.push_back({chunk.base.get(), row - chunk.base_first_row, ref.chance});
      if (scattered()) picks.push_back(base()->chunks().Find(row));
    }
    return scattered() ? GatherPicks(*base(), picks, {}, ChancesOf(rows)) : base()->Gather(refs);
  }

  std::shared_ptr<const FlatLists> Flat(const std::string& column) const override {
    auto lists = base()->Flat(column);
    return lists ? std::make_shared<ChosenLists>(std::move(lists), choice_) : nullptr;
  }

  SourcePtr Select(const std::vector<std::string>& columns) const override {
    return std::make_shared<Subset>(base()->Select(columns), choice_, chunks_);
  }

  SourcePtr WithMember(const std::string& name) const override {
    SourcePtr wider = base()->WithMember(name);
    return wider ? std::make_shared<Subset>(std::move(wider), choice_, chunks_) : nullptr;
  }

  SourcePtr Under(ChunkRules rules) const override {
    SourcePtr other = base()->Under(rules);
    if (other == base()) return shared_from_this();
    return std::make_shared<Subset>(std::move(other), choice_);
  }

  std::optional<Rearrangement> Rearranged() const override {
    const std::optional<Rearrangement> below = base()->Rearranged();
    if (!below && !scattered()) return std::nullopt;
    // Where each row of the base has moved to.
    std::vector<int64_t> moved(below ? below->rows.size() : 0);
    for (int64_t row = 0; row < std::ssize(moved); ++row) moved[below->rows[row]] = row;

    std::vector<std::pair<int64_t, int64_t>> places(num_rows());  // Stored row, and own row.
    for (int64_t row = 0; row < num_rows(); ++row) {
      CheckInterruptAt(row);
      const int64_t in_base = choice_->BaseRow(row);
      places[row] = {below ? moved[in_base] : in_base, row};
    }
    SortInterruptibly(places);
    std::vector<int64_t> stored(places.size());
    std::vector<int64_t> own(places.size());
    for (size_t i = 0; i < places.size(); ++i) std::tie(stored[i], own[i]) = places[i];
    return Rearrangement{SubsetOf(below ? below->source : base(), std::move(stored)),
                         std::move(own)};
  }

  SourcePtr InStorageOrder() const override {
    if (!scattered()) return shared_from_this();
    std::vector<int64_t> rows = choice_->rows();
    SortInterruptibly(rows);
    return SubsetOf(base(), std::move(rows));
  }

  RowLocation Locate(int64_t row) const override {
    RowLocation location = base()->Locate(choice_->BaseRow(row));
    location.chunk = chunks().Find(row).chunk;
    return location;
  }

  ChunkLocation LocateChunk(int64_t chunk) const override {
    ChunkLocation location = base()->LocateChunk(BaseChunk(chunk));
    if (location.records != chunks().rows(chunk)) location.samples.reset();
    location.records = chunks().rows(chunk);
    return location;
  }

  uint64_t Fingerprint() const override { return choice_->Hash(base()->Fingerprint()); }

 private:
  int64_t BaseChunk(int64_t chunk) const {
    return base()->chunks().Find(choice_->BaseRow(chunks().first_row(chunk))).chunk;
  }

  ChunkPtr Wrap(int64_t chunk, ChunkPtr loaded) const {
    auto wrapped = std::make_shared<SubsetChunk>();
    wrapped->first_row = chunks().first_row(chunk);
    wrapped->base = std::move(loaded);
    wrapped->base_first_row = base()->chunks().first_row(BaseChunk(chunk));
    return wrapped;
  }

  std::shared_ptr<const Choice> choice_;
  std::shared_ptr<Lazy<ChunkTable>> chunks_;
};

}  // namespace

// Both go underneath a projection, which stays on top for views that need the stored columns.
SourcePtr RangesOf(SourcePtr base, std::vector<RowRange> ranges) {
  if (const auto* projected = dynamic_cast<const ProjectedSource*>(base.get())) {
    return std::make_shared<ProjectedSource>(RangesOf(projected->stored(), std::move(ranges)),
                                             projected->projection());
  }
  std::erase_if(ranges, [](const RowRange& range) { return range.first >= range.second; });
  if (const auto* subset = dynamic_cast<const Subset*>(base.get()); subset && subset->scattered()) {
    std::vector<int64_t> rows;
    for (const auto& [begin, end] : ranges) {
      for (int64_t row = begin; row < end; ++row) rows.push_back(row);
    }
    return subset->Narrowed(std::move(rows));
  }
  return std::make_shared<Subset>(std::move(base), std::make_shared<Choice>(std::move(ranges)));
}

SourcePtr SubsetOf(SourcePtr base, std::vector<int64_t> rows) {
  if (const auto* projected = dynamic_cast<const ProjectedSource*>(base.get())) {
    return std::make_shared<ProjectedSource>(SubsetOf(projected->stored(), std::move(rows)),
                                             projected->projection());
  }
  if (const auto* subset = dynamic_cast<const Subset*>(base.get()))
    return subset->Narrowed(std::move(rows));
  return std::make_shared<Subset>(std::move(base), std::make_shared<Choice>(std::move(rows)));
}

}  // namespace recordmill
