#include "writer/shard_set.h"

#include "base/fail.h"
#include "writer/names.h"

namespace recordmill {

ShardSet::ShardSet(std::string path, const WriterOptions& options, Encoder& encoder,
                   const File* existing)
    : path_(std::move(path)),
      shard_size_(options.shard_size),
      store_(FileSystemFor(path_, options.storage)),
      encoder_(encoder),
      appending_(options.append),
      replacing_(!options.append) {
  StartShard(existing);
}

std::string ShardSet::NameOf(size_t shard, bool closing) const {
  if (!shard_size_) return path_;
  return ShardPath(path_, shard, closing ? std::optional<int64_t>(shards_.size()) : std::nullopt);
}

void ShardSet::StartShard(const File* existing) {
  const Encoder::Needs needs = encoder_.needs();
  const std::string name = NameOf(shards_.size(), false);
  Files& files = shards_.emplace_back();
  const bool extend = existing != nullptr && !needs.trailer;
  files.data = Compressed(extend ? store_->Extend(existing->info()) : store_->Create(name),
                          needs.compression, needs.level);
  if (appending_) files.data->Expect(existing);
  if (needs.companion != nullptr) {
    const std::string side = needs.companion->path_for(name);
    const std::optional<FileInfo> found = appending_ ? store_->Stat(side) : std::nullopt;
    // A side file that covered only the appended records would be wrong.
    if (found || !extend) files.side = extend ? store_->Extend(*found) : store_->Create(side);
    if (appending_ && files.side) {
      files.side->Expect(found ? store_->Open(*found, false).get() : nullptr);
    }
  }
  rows_in_last_ = 0;
  encoder_.Begin(*files.data, files.side.get());
}

void ShardSet::Write(const Encoded& rows, int64_t count) {
  for (int64_t begin = 0; begin < count;) {
    if (rows_in_last_ == shard_size_) {
      Stage(true);
      StartShard(nullptr);
    }
    const int64_t taken = std::min(count - begin, shard_size_.value_or(INT64_MAX) - rows_in_last_);
    encoder_.Write(rows, begin, begin + taken);
    rows_in_last_ += taken;
    begin += taken;
  }
}

void ShardSet::Stage(bool last) {
  const std::string trailer = encoder_.Drain(last);
  shards_.back().data->Stage(AsBytes(trailer), last);
  if (shards_.back().side) shards_.back().side->Stage({}, last);
}

void ShardSet::Publish(size_t shard, bool closing) {
  const std::string name = NameOf(shard, closing);
  const Files& files = shards_[shard];
  // Old data must never be seen beside a new side file, nor new data without its own.
  if (files.side && replacing_ && !shard_size_ && store_->Stat(name)) store_->Remove(name);
  if (files.side) files.side->Publish(encoder_.needs().companion->path_for(name));
  files.data->Publish(name);
  replacing_ = false;
  published_.resize(std::max(published_.size(), shard + 1));
  published_[shard] = name;
}

void ShardSet::Flush() {
  Stage(false);
  for (size_t shard = finished_shards_; shard < shards_.size(); ++shard) Publish(shard, false);
  finished_shards_ = shards_.size() - 1;
}

void ShardSet::Close() {
  Stage(true);
  // While its last shard is missing, a mix of an old set and this one cannot pass for either.
  const std::string last = NameOf(shards_.size() - 1, true);
  const bool several = shard_size_ && (shards_.size() > 1 || shards_[0].side);
  if (several && store_->Stat(last)) store_->Remove(last);
  for (size_t shard = 0; shard < shards_.size(); ++shard) Publish(shard, true);
  // Files are published one by one, so two writers of the same names can leave some of each.
  if (shards_.size() > 1 || shards_[0].side) {
    for (const Files& files : shards_) {
      files.data->Confirm();
      if (files.side) files.side->Confirm();
    }
  }
  if (shard_size_) WarnOfOtherShards(path_, ListShards(*store_, path_), std::ssize(shards_));
}

}  // namespace recordmill
