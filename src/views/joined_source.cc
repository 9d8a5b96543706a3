#include "views/joined_source.h"

#include <map>

#include "base/interruptible.h"
#include "base/mutex.h"
#include "source/gather.h"
#include "views/source_view.h"

namespace recordmill {
namespace {

struct JoinedChunk final : Chunk {
  bool lost() const override { return left->lost(); }

  int64_t first_row = 0;
  ChunkPtr left;
  std::map<int64_t, ChunkPtr> right;  // By number. Empty if Gather() has to read the right side.
};

class Join final : public ForwardingSource {
 public:
  Join(const SourcePtr& left, SourcePtr right, std::shared_ptr<const JoinPairing> pairing,
       std::shared_ptr<arrow::Schema> schema)
      : ForwardingSource(left, CombinedProvenance(*left, *right)),
        right_(std::move(right)),
        pairing_(std::move(pairing)),
        schema_(std::move(schema)),
        shared_(right_->chunks().size()),
        kept_(pairing_->right_is_small() ? right_->chunks().size() : 0) {}

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  const ChunkTable& chunks() const override { return pairing_->chunks(); }
  uint64_t Fingerprint() const override { return pairing_->fingerprint(); }
  ReadCosts costs() const override {
    ReadCosts costs = base()->costs();
    if (!reads_right()) return costs;
    costs.empty_chunks = false;
    costs.gather_reads = costs.gather_reads || right_->costs().gather_reads ||
                         (!pairing_->AlwaysHoldsRight() && !ReadsRowsAtFullSpeed(*right_));
    return costs;
  }

  ChunkPtr Load(int64_t chunk) const override {
    auto loaded = Wrap(chunk, base()->Load(chunk));
    if (pairing_->HoldsRight(chunk) && reads_right()) {
      std::vector<Pick> picks;
      for (int64_t row = 0; row < chunks().rows(chunk); ++row) picks.push_back(Match(*loaded, row));
      std::vector<RowRef> refs(picks.size(), RowRef{nullptr, 0});
      // A chunk must not hold more than its weight, even if a whole right chunk has to be fetched.
      const auto whole = [&](int64_t right_chunk, size_t wanted) {
        return WorthLoadingWhole(*right_, right_chunk, wanted) &&
               pairing_->WeighsWhole(right_chunk, static_cast<int64_t>(wanted));
      };
      const std::vector<ChunkPtr> held = ResolvePicks(*right_, picks, refs, Fetcher(), whole);
      // `held` is in the order of the chunks' numbers, as the map is.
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
    for (const RowRef& row : rows) refs.push_back({Of(row).left.get(), row.row, row.chance});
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
    return Paired(pairing_, SelectFields(*schema_, FindColumns(*schema_, columns)));
  }

  Description Describe() const override {
    Description description = base()->Describe();
    description.classes.merge(right_->Describe().classes);
    return description;
  }

  SourcePtr Under(ChunkRules rules) const override {
    const auto pairing = pairing_->Under(rules);
    return pairing ? Paired(pairing, schema_) : shared_from_this();
  }

  std::optional<Rearrangement> InStorageOrder(Reach reach) const override {
    if (reach != Reach::kAllViews) return std::nullopt;
    std::optional<Rearrangement> left = pairing_->left()->InStorageOrder(reach);
    if (left) left->source = Paired(pairing_->WithLeft(*left), schema_);
    return left;
  }

 private:
  /// Makes the join that has the columns of `schema`.
  static SourcePtr Paired(const std::shared_ptr<const JoinPairing>& pairing,
                          const std::shared_ptr<arrow::Schema>& schema) {
    std::vector<std::string> left;
    std::vector<std::string> right;
    for (const std::string& column : schema->field_names()) {
      if (pairing->left()->schema()->GetFieldIndex(column) >= 0) {
        left.push_back(column);
      } else {
        right.push_back(column);
      }
    }
    return std::make_shared<Join>(pairing->left()->Select(left), pairing->right()->Select(right),
                                  pairing, schema);
  }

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
    return pairing_->Match(chunk.first_row + row);
  }

  BatchPtr GatherRight(std::span<const RowRef> rows) const {
    std::vector<Pick> picks;
    std::vector<RowRef> refs;
    for (const RowRef& row : rows) {
      CheckInterruptAt(picks.size());
      const JoinedChunk& chunk = Of(row);
      const Pick& pick = picks.emplace_back(Match(chunk, row.row));
      if (!chunk.right.empty())
        refs.push_back({chunk.right.at(pick.chunk).get(), pick.row, row.chance});
    }
    if (refs.size() < rows.size()) return GatherPicks(*right_, picks, Fetcher(), ChancesOf(rows));
    try {
      return right_->Gather(refs);
    } catch (const BadRow& bad) {
      throw BadRow(bad.row, DamageOf(*right_, picks[bad.row], bad));
    }
  }

  /// Fetches whole chunks of the right side. Readers that need one at the same time share it.
  ChunkFetcher Fetcher() const {
    return [this](int64_t chunk, bool cached_only) -> ChunkPtr {
      {
        const MutexLock lock(mutex_);
        if (ChunkPtr found = shared_[chunk].lock()) return found;
      }
      if (cached_only && !pairing_->right_is_small()) return nullptr;
      ChunkPtr loaded = right_->Load(chunk);
      const MutexLock lock(mutex_);
      if (ChunkPtr raced = shared_[chunk].lock()) return raced;
      shared_[chunk] = loaded;
      if (pairing_->right_is_small()) kept_[chunk] = loaded;
      return loaded;
    };
  }

  SourcePtr right_;
  std::shared_ptr<const JoinPairing> pairing_;
  std::shared_ptr<arrow::Schema> schema_;

  mutable BriefMutex mutex_;
  /// By number: the right side's whole chunks that some reader still holds.
  mutable std::vector<std::weak_ptr<const Chunk>> shared_ GUARDED_BY(mutex_);
  /// Keeps those chunks in memory for good if the right side is small. Otherwise it is empty.
  mutable std::vector<ChunkPtr> kept_ GUARDED_BY(mutex_);
};

}  // namespace

SourcePtr JoinedSource(const SourcePtr& left, SourcePtr right, std::vector<int64_t> matches,
                       JoinLimits limits) {
  arrow::FieldVector fields = left->schema()->fields();
  std::ranges::copy(right->schema()->fields(), std::back_inserter(fields));
  auto schema = arrow::schema(std::move(fields), left->schema()->metadata());
  auto pairing = std::make_shared<const JoinPairing>(
      left, right, std::make_shared<const std::vector<int64_t>>(std::move(matches)), limits);
  return std::make_shared<Join>(left, std::move(right), std::move(pairing), std::move(schema));
}

}  // namespace recordmill
