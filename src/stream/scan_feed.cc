#include "base/skip_log.h"
#include "columns/run_columns.h"
#include "index/indexer.h"
#include "source/gather.h"
#include "source/row_reader.h"
#include "stream/batch_feed.h"
#include "views/projection.h"

namespace recordmill {
namespace {

/// This much is surveyed before the first batch, where it is there, so that columns get the types
/// that they will most likely keep.
constexpr uint64_t kLookAhead = 4 * kMiB;
/// Each takes memory in the queue, even a record that is empty.
constexpr size_t kMostItemsAhead = size_t{1} << 18;

/// How long a column that was asked for may stay away before that is warned of.
constexpr std::chrono::seconds kPatience{5};

class ScanFeed final : public BatchFeed {
 public:
  ScanFeed(std::unique_ptr<ShardReaders> readers, const StreamOptions& options,
           std::shared_ptr<SkipLog> skip_log)
      : readers_(std::move(readers)),
        options_(options.open),
        batch_size_(options.batch_size),
        follow_(options.follow),
        always_name_runs_(options.always_name_runs),
        warns_of_absent_columns_(options.warn_of_absent_columns && options.open.columns),
        skip_log_(std::move(skip_log)) {}

  BatchPtr Take(bool partial) override {
    Fill();
    if (failure_ && queue_.empty()) throw Error(*failure_);
    size_t count = 0;
    std::vector<const RowReader::Item*> rows;
    for (; count < queue_.size() && rows.size() < batch_size_; ++count) {
      CheckInterruptAt(count);
      const RowReader::Item& item = queue_[count];
      if (!item.damage) {
        rows.push_back(&item);
      } else if (rows.empty()) {
        Report(*item.damage);
      } else if (!Tolerates(*item.damage)) {
        partial = true;  // The rows before a failure are delivered first.
        break;
      }
    }
    if (rows.size() < batch_size_ && !rows.empty() && !partial && reading()) return nullptr;
    BatchPtr batch = rows.empty() ? nullptr : Decode(rows, count);
    for (; count > 0; --count) {
      if (!queue_.front().damage) --queued_rows_;
      queued_bytes_ -= queue_.front().row.payload.size();
      queue_.pop_front();
    }
    if (first_frame_ && (ended() || Clock::now() - *first_frame_ > kPatience))
      WarnOfAbsentColumns();
    return batch;
  }

  std::optional<StreamHeader> Header() override {
    Fill();
    if (failure_ && !first_frame_) throw Error(*failure_);
    if (readers_->begun() == 0 || (!first_frame_ && reading())) return std::nullopt;
    if (!decoder_ && !queue_.empty() && queue_.front().damage) Report(*queue_.front().damage);

    std::vector<Row> rows;
    for (const RowReader::Item& item : queue_) {
      if (!item.damage && rows.size() < batch_size_) rows.push_back(item.row);
    }
    // A decoder of its own, so that asking has no effect on the batches.
    const auto stored = readers_->MakeDecoder(skip_log_, follow_);
    StreamHeader header{Project(*stored, rows).schema(), {.format = format().traits().name}};
    for (uint32_t shard = 0; shard < readers_->begun(); ++shard) {
      header.description.shards.push_back({readers_->path(shard)});
    }
    stored->Describe(header.description);
    return header;
  }

  bool ended() const override { return !reading() && !failure_ && queue_.empty(); }

  void Wait() override {
    if (waiting_) readers_->Wait();
  }

  uint64_t progress() const override { return readers_->progress(); }

  void FlushPending() override {
    if (reading()) Enqueue([&] { readers_->FlushPending(queue_); });
    if (first_frame_) WarnOfAbsentColumns();
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool reading() const { return !stopped_ && !failure_; }
  bool looking_ahead() const {
    return !decoder_ && queued_bytes_ < kLookAhead && queue_.size() < kMostItemsAhead;
  }
  const RecordFormat& format() const { return readers_->format(); }

  void Fill() {
    waiting_ = false;
    while (reading() && !waiting_ && (queued_rows_ < batch_size_ || looking_ahead())) {
      Enqueue([&] {
        const RowReader::State state = readers_->Advance(queue_);
        stopped_ = state == RowReader::State::kEnd;
        waiting_ = state == RowReader::State::kWait;
        if (!first_frame_ && state == RowReader::State::kMore) first_frame_ = Clock::now();
      });
    }
  }

  /// Accounts for what `read` adds to the queue.
  template <typename Read>
  void Enqueue(Read&& read) {
    const size_t before = queue_.size();
    try {
      read();
    } catch (const Error& error) {
      failure_ = error;
    }
    if (!first_frame_ && !queue_.empty()) first_frame_ = Clock::now();
    for (size_t i = before; i < queue_.size(); ++i) {
      const RowReader::Item& item = queue_[i];
      queued_rows_ += item.damage ? 0 : 1;
      queued_bytes_ += item.row.payload.size();
      stopped_ |= item.damage && !skip_log_->skipping() && !IsOpenEnd(format(), *item.damage);
    }
  }

  void Report(const Damage& damage) { ReportDamage(format(), damage, *skip_log_); }

  bool Tolerates(const Damage& damage) {
    try {
      Report(damage);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  /// At most once.
  void WarnOfAbsentColumns() {
    if (!std::exchange(warns_of_absent_columns_, false)) return;
    const std::vector<std::string> known =
        readers_->MakeDecoder(skip_log_, follow_)->schema()->field_names();
    for (const std::string& name : *options_.columns) {
      if (std::ranges::count(known, name) > 0 ||
          std::ranges::count(options_.features, name, &Features::value_type::first) > 0) {
        continue;
      }
      Warn(fmt::format("no column '{}' has appeared so far; the columns are: {}", name,
                       ListNames(known)));
    }
  }

  /// The user's columns, given those of `stored`. `rows` are samples of them.
  Projection Project(const Decoder& stored, std::span<const Row> rows) const {
    const std::shared_ptr<arrow::Schema> schema = stored.schema();
    const auto sample = [&](const std::string& column) -> ArrayPtr {
      try {
        return FirstValidRow(
            stored.Select(FindColumns(*schema, {column}))->Decode(rows)->column_data(0));
      } catch (const BadRow&) {
        return nullptr;
      }
    };
    // A column that is asked for by name may come later, but one that is misspelt never will. So
    // it is an error once the look-ahead has passed without it.
    const bool complete = !waiting_ && !follow_;
    OpenOptions options = options_;
    if (always_name_runs_ && options.columns && schema->GetFieldIndex(kRunColumn) >= 0 &&
        std::ranges::count(*options.columns, kRunColumn) == 0) {
      options.columns->insert(options.columns->begin(), kRunColumn);
    }
    return {*schema,           options, format().traits().own_schema, Features(),
            readers_->path(0), sample,  complete && !decoder_};
  }

  /// Makes a new decoder if the survey has learnt something since the last.
  void Refresh(std::span<const Row> rows) {
    const uint64_t revision = readers_->Revision();
    if (decoder_ && revision == revision_) return;
    const auto stored = readers_->MakeDecoder(skip_log_, follow_);
    Projection projection = Project(*stored, rows);
    if (projection_ && projection.MatrixMembers() != projection_->MatrixMembers()) {
      Fail(Kind::kSchema, {readers_->path(rows[0].shard)},
           "a column that matches a feature's pattern has appeared late, and would move the others "
           "in its matrix; give `key` a list of the names instead: {}",
           ListNames(projection.MatrixMembers()));
    }
    projection_ = std::move(projection);
    decoder_ = stored->Select(FindColumns(*stored->schema(), projection_->inputs()));
    revision_ = revision;
  }

  /// Lowers `count`, the items used, if it stops before a row that fails.
  BatchPtr Decode(const std::vector<const RowReader::Item*>& items, size_t& count) {
    std::vector<Row> rows;
    for (const RowReader::Item* item : items) {
      CheckInterruptAt(rows.size());
      rows.push_back(item->row);
    }
    Refresh(rows);
    const auto decode = [&](std::span<const size_t> chosen) {
      std::vector<Row> some;
      for (const size_t i : chosen) {
        CheckInterruptAt(some.size());
        some.push_back(rows[i]);
      }
      return projection_->Apply(*decoder_->Decode(some));
    };
    size_t failed = 0;
    try {
      return DecodeSoundRows(
                 rows.size(), decode,
                 [&](const BadRow& bad) {
                   failed = bad.row;
                   const Row& row = rows[failed];
                   const Location where{readers_->path(row.shard), row.offset, row.record};
                   skip_log_->Report(bad.range.value_or(
                       Damage{bad.kind(), where, items[bad.row]->frame_size, 1, bad.what()}));
                 })
          .batch;
    } catch (const Error&) {
      if (failed == 0) throw;
      // The rows before the failure are delivered first, and the next call meets it again.
      count = 0;
      while (&queue_[count] != items[failed]) ++count;
      return Decode({items.begin(), items.begin() + static_cast<ptrdiff_t>(failed)}, count);
    }
  }

  std::unique_ptr<ShardReaders> readers_;
  OpenOptions options_;
  size_t batch_size_;
  bool follow_;
  bool always_name_runs_;
  bool warns_of_absent_columns_;
  std::shared_ptr<SkipLog> skip_log_;

  std::optional<Clock::time_point> first_frame_;  // When a header or a record was first read.
  bool waiting_ = false;
  bool stopped_ = false;          // At the end, or at damage that will be thrown.
  std::optional<Error> failure_;  // Thrown once the rows before it have been taken.

  std::deque<RowReader::Item> queue_;
  size_t queued_rows_ = 0;
  uint64_t queued_bytes_ = 0;

  std::shared_ptr<const Decoder> decoder_;
  std::optional<Projection> projection_;
  uint64_t revision_ = 0;
};

}  // namespace

std::unique_ptr<BatchFeed> MakeScanFeed(std::unique_ptr<ShardReaders> readers,
                                        const StreamOptions& options,
                                        std::shared_ptr<SkipLog> skip_log) {
  return std::make_unique<ScanFeed>(std::move(readers), options, std::move(skip_log));
}

}  // namespace recordmill
