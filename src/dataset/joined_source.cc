#include "dataset/joined_source.h"

#include <map>

#include "base/checksum.h"
#include "base/threads.h"
#include "source/gather.h"

namespace recordmill {
namespace {

// A right side up to this size stays in memory once it has been read.
constexpr uint64_t kSmallTable = 128 * kMiB;
// The most of a larger one that a loaded chunk holds. Past it, each batch reads its own rows.
constexpr uint64_t kMostHeld = 64 * kMiB;

// The chunks and rows of a join, whichever columns are selected.
struct Pairing {
  Pairing(const Source& left, const Source& right, std::vector<int64_t> rows)
      : matches(std::move(rows)), small(right.chunks().total_bytes() <= kSmallTable) {
    fingerprint = HashCombine(left.Fingerprint(), right.Fingerprint());
    for (const int64_t row : matches) fingerprint = HashCombine(fingerprint, row);
    uint64_t wanted = 0, read = 0;
    for (int64_t chunk = 0; chunk < left.chunks().size(); ++chunk) {
      const int64_t count = left.chunks().rows(chunk);
      const Cost cost = CostOf(right, std::span(matches).subspan(chunks.num_rows(), count));
      holds.push_back(small || cost.read <= kMostHeld || cost.indivisible);
      const uint64_t held = small ? cost.wanted : cost.read;
      chunks.Add(count, left.chunks().bytes(chunk) + (holds.back() ? held : 0));
      wanted += cost.wanted;
      read += cost.read;
    }
    if (!small && read > 20 * wanted) {
      Warn(fmt::format(
          "the right side of this join can be read only in whole chunks, so an epoch may read {} "
          "for {} of rows; store it in the left side's order and in smaller chunks, or swap the "
          "sides",
          HumanBytes(read), HumanBytes(wanted)));
    }
  }

  struct Cost {
    uint64_t wanted = 0;
    uint64_t read = 0;
    bool indivisible = false;  // No batch of these rows could load much less.
  };

  static Cost CostOf(const Source& right, std::span<const int64_t> rows) {
    const ChunkTable& table = right.chunks();
    std::map<int64_t, int64_t> counts;
    for (const int64_t row : rows) ++counts[table.Find(row).chunk];
    Cost cost{.indivisible = counts.size() <= 2};
    for (const auto& [chunk, count] : counts) {
      const int64_t distinct = std::min(count, table.rows(chunk));
      const uint64_t share = CeilDiv<uint64_t>(table.bytes(chunk), table.rows(chunk)) * distinct;
      cost.wanted += share;
      cost.read += WorthLoadingWhole(right, chunk, count) ? table.bytes(chunk) : share;
    }
    return cost;
  }

  std::vector<int64_t> matches;
  bool small;
  std::vector<bool> holds;  // By chunk: whether loading it loads its rows of the right side too.
  ChunkTable chunks;
  uint64_t fingerprint = 0;
};

struct JoinedChunk final : Chunk {
  bool lost() const override { return left->lost(); }

  int64_t first_row = 0;
  ChunkPtr left;
  std::map<int64_t, ChunkPtr> right;  // Empty if batches read their own.
};

class Join final : public SourceView {
 public:
  Join(SourcePtr left, SourcePtr right, std::shared_ptr<const Pairing> pairing,
       std::shared_ptr<arrow::Schema> schema)
      : SourceView(std::move(left)),
        right_(std::move(right)),
        pairing_(std::move(pairing)),
        schema_(std::move(schema)),
        shared_(right_->chunks().size()),
        kept_(pairing_->small ? shared_.size() : 0) {}

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  const ChunkTable& chunks() const override { return pairing_->chunks; }
  uint64_t Fingerprint() const override { return pairing_->fingerprint; }
  bool remote() const override { return base()->remote() || right_->remote(); }
  void ListSkipLogs(std::vector<const SkipLog*>& out) const override {
    base()->ListSkipLogs(out);
    right_->ListSkipLogs(out);
  }

  ChunkPtr Load(int64_t chunk) const override {
    auto loaded = Wrap(chunk, base()->Load(chunk));
    if (pairing_->holds[chunk] && reads_right()) {
      std::vector<Pick> picks;
      for (int64_t row = 0; row < chunks().rows(chunk); ++row) picks.push_back(Match(*loaded, row));
      std::vector<RowRef> refs(picks.size(), RowRef{nullptr, 0});
      const std::vector<ChunkPtr> held = ResolvePicks(*right_, picks, refs, Fetcher());
      // They come in the order of their numbers.
      for (const Pick& pick : picks) loaded->right.try_emplace(pick.chunk);
      auto next = held.begin();
      for (auto& [number, right] : loaded->right) right = *next++;
    }
    return loaded;
  }

  ChunkPtr LoadRows(int64_t chunk, std::span<const int64_t> rows) const override {
    return Wrap(chunk, base()->LoadRows(chunk, rows));
  }

  BatchPtr Gather(std::span<const RowRef> rows) const override {
    std::vector<RowRef> refs;
    for (const RowRef& row : rows) refs.push_back({Of(row).left.get(), row.row});
    const BatchPtr left = base()->Gather(refs);
    const BatchPtr right = reads_right() ? GatherRight(rows) : nullptr;
    std::vector<ArrayPtr> columns;
    for (const auto& field : schema_->fields()) {
      const int place = left->schema()->GetFieldIndex(field->name());
      columns.push_back(place >= 0
                            ? left->column_data(place)
                            : right->column_data(right->schema()->GetFieldIndex(field->name())));
    }
    return MakeBatch(schema_, rows.size(), std::move(columns));
  }

  SourcePtr Select(const std::vector<std::string>& columns) const override {
    std::vector<std::string> left, right;
    for (const std::string& column : columns) {
      (base()->schema()->GetFieldIndex(column) >= 0 ? left : right).push_back(column);
    }
    return std::make_shared<Join>(base()->Select(left), right_->Select(right), pairing_,
                                  SelectFields(*schema_, FindColumns(*schema_, columns)));
  }

 private:
  static const JoinedChunk& Of(const RowRef& row) {
    return *static_cast<const JoinedChunk*>(row.chunk);
  }

  bool reads_right() const { return right_->schema()->num_fields() > 0; }

  std::shared_ptr<JoinedChunk> Wrap(int64_t chunk, ChunkPtr left) const {
    auto wrapped = std::make_shared<JoinedChunk>();
    wrapped->first_row = chunks().first_row(chunk);
    wrapped->left = std::move(left);
    return wrapped;
  }

  Pick Match(const JoinedChunk& chunk, int64_t row) const {
    return right_->chunks().Find(pairing_->matches[chunk.first_row + row]);
  }

  BatchPtr GatherRight(std::span<const RowRef> rows) const {
    std::vector<Pick> picks;
    std::vector<RowRef> refs;
    for (const RowRef& row : rows) {
      const JoinedChunk& chunk = Of(row);
      const Pick& pick = picks.emplace_back(Match(chunk, row.row));
      if (!chunk.right.empty()) refs.push_back({chunk.right.at(pick.chunk).get(), pick.row});
    }
    if (refs.size() < rows.size()) return GatherPicks(*right_, picks, Fetcher());
    try {
      return right_->Gather(refs);
    } catch (const BadRow& bad) {
      throw BadRow(bad.row, DamageOf(*right_, picks[bad.row], bad));
    }
  }

  // All who need a whole chunk of the right side at one time share it.
  ChunkFetcher Fetcher() const {
    return [this](int64_t chunk, bool cached_only) -> ChunkPtr {
      {
        const std::lock_guard lock(ForkSafeMutex());
        if (ChunkPtr found = shared_[chunk].lock()) return found;
      }
      if (cached_only && !pairing_->small) return nullptr;
      ChunkPtr loaded = right_->Load(chunk);
      const std::lock_guard lock(ForkSafeMutex());
      if (ChunkPtr raced = shared_[chunk].lock()) return raced;
      shared_[chunk] = loaded;
      if (pairing_->small) kept_[chunk] = loaded;
      return loaded;
    };
  }

  SourcePtr right_;
  std::shared_ptr<const Pairing> pairing_;
  std::shared_ptr<arrow::Schema> schema_;
  mutable std::vector<std::weak_ptr<const Chunk>> shared_;
  mutable std::vector<ChunkPtr> kept_;
};

}  // namespace

SourcePtr JoinedSource(SourcePtr left, SourcePtr right, std::vector<int64_t> matches) {
  arrow::FieldVector fields = left->schema()->fields();
  std::ranges::copy(right->schema()->fields(), std::back_inserter(fields));
  auto schema = arrow::schema(std::move(fields), left->schema()->metadata());
  auto pairing = std::make_shared<const Pairing>(*left, *right, std::move(matches));
  return std::make_shared<Join>(std::move(left), std::move(right), std::move(pairing),
                                std::move(schema));
}

}  // namespace recordmill
