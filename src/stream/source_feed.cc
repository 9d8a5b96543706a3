#include "source/gather.h"
#include "stream/batch_feed.h"

namespace recordmill {
namespace {

class SourceFeed final : public BatchFeed {
 public:
  SourceFeed(SourcePtr source, int64_t batch_size)
      : source_(std::move(source)), batch_size_(batch_size) {}

  BatchPtr Take(bool /*partial*/) override {
    if (ended()) return nullptr;
    const ChunkTable& chunks = source_->chunks();
    std::vector<Pick> picks;
    std::vector<RowRef> refs;
    std::vector<ChunkPtr> held;
    for (int64_t row = next_; row - next_ < batch_size_ && row < chunks.num_rows(); ++row) {
      CheckInterruptAt(row);
      const Pick pick = picks.emplace_back(chunks.Find(row));
      if (pick.chunk != loaded_chunk_) {
        held.push_back(std::exchange(loaded_, source_->Load(pick.chunk)));
        loaded_chunk_ = pick.chunk;
      }
      refs.push_back({loaded_.get(), pick.row});
    }
    BatchPtr batch = GatherRows(*source_, picks, refs).batch;
    next_ += std::ssize(picks);
    return batch;
  }

  std::optional<StreamHeader> Header() override {
    return StreamHeader{source_->schema(), source_->Describe()};
  }

  bool ended() const override { return next_ == source_->num_rows(); }
  void Wait() override {}

 private:
  SourcePtr source_;
  int64_t batch_size_;
  int64_t next_ = 0;
  int64_t loaded_chunk_ = -1;
  ChunkPtr loaded_;
};

}  // namespace

std::unique_ptr<BatchFeed> MakeSourceFeed(SourcePtr source, int64_t batch_size) {
  return std::make_unique<SourceFeed>(std::move(source), batch_size);
}

}  // namespace recordmill
