#include "base/skip_log.h"
#include "dataset/batch_feed.h"
#include "dataset/projection.h"
#include "index/indexer.h"
#include "source/gather.h"
#include "source/row_reader.h"

namespace recordmill {
namespace {

/// This much is surveyed before the first batch, where it is there, so that columns get the types
/// that they will most likely keep.
constexpr uint64_t kLookAhead = 4 * kMiB;

class ScanFeed final : public BatchFeed {
 public:
  ScanFeed(std::unique_ptr<ShardReaders> readers, const StreamOptions& options,
           std::shared_ptr<SkipLog> skip_log)
      : readers_(std::move(readers)),
        options_(options.open),
        batch_size_(options.batch_size),
        follow_(options.follow),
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
    return batch;
  }

  bool ended() const override { return !reading() && !failure_ && queue_.empty(); }

  void Wait() override {
    if (waiting_) readers_->Wait();
  }

  uint64_t progress() const override { return readers_->progress(); }

  void Settle() override {
    if (reading()) Enqueue([&] { readers_->Settle(queue_); });
  }

 private:
  bool reading() const { return !stopped_ && !failure_; }
  const RecordFormat& format() const { return readers_->format(); }

  void Fill() {
    waiting_ = false;
    while (reading() && !waiting_ &&
           (queued_rows_ < batch_size_ || (!decoder_ && queued_bytes_ < kLookAhead))) {
      Enqueue([&] {
        const RowReader::State state = readers_->Advance(queue_);
        stopped_ = state == RowReader::State::kEnd;
        waiting_ = state == RowReader::State::kWait;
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
    for (size_t i = before; i < queue_.size(); ++i) {
      const RowReader::Item& item = queue_[i];
      queued_rows_ += item.damage ? 0 : 1;
      queued_bytes_ += item.row.payload.size();
      stopped_ |= item.damage && !skip_log_->skipping() && !IsOpenEnd(format(), *item.damage);
    }
  }

  void Report(const Damage& damage) { ReportFinding(format(), damage, *skip_log_); }

  bool Tolerates(const Damage& damage) {
    try {
      Report(damage);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  /// Makes a new decoder if the survey has learnt something since the last.
  void Refresh(std::span<const Row> rows) {
    const uint64_t revision = readers_->Revision();
    if (decoder_ && revision == revision_) return;
    const auto stored = readers_->MakeDecoder(skip_log_, follow_);
    const auto sample = [&](const std::string& column) -> ArrayPtr {
      try {
        return FirstValidRow(
            stored->Select(FindColumns(*stored->schema(), {column}))->Decode(rows)->column_data(0));
      } catch (const BadRow&) {
        return nullptr;
      }
    };
    // A column that is asked for by name may come later, but one that is misspelt never will. So
    // it is an error once the look-ahead has passed without it.
    const bool complete = !waiting_ && !follow_;
    projection_.emplace(*stored->schema(), options_, format().traits().own_schema, Features(),
                        readers_->path(0), sample, complete && !decoder_);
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
                   const Row& row = rows[failed = bad.row];
                   const Location where{readers_->path(row.shard), row.offset, row.record};
                   skip_log_->Report(bad.range.value_or(
                       Damage{bad.kind(), where, items[bad.row]->frame_size, 1, bad.what()}));
                 })
          .batch;
    } catch (const Error&) {
      if (failed == 0) throw;
      for (count = 0; &queue_[count] != items[failed];) ++count;
      return Decode({items.begin(), items.begin() + static_cast<ptrdiff_t>(failed)}, count);
    }
  }

  std::unique_ptr<ShardReaders> readers_;
  OpenOptions options_;
  size_t batch_size_;
  bool follow_;
  std::shared_ptr<SkipLog> skip_log_;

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
