#pragma once

#include <memory>
#include <string>
#include <vector>

#include "contracts/encoder.h"
#include "recordmill/writer.h"

namespace recordmill {

/// The files that one Writer fills. It cuts the records into shards, and publishes those in an
/// order in which an incomplete set never looks complete. Destroying it drops all that is
/// unpublished.
class ShardSet {
 public:
  /// `existing` is the file to append to, or null. The encoder must outlive the set.
  ShardSet(std::string path, const WriterOptions& options, Encoder& encoder, const File* existing);

  void Write(const Encoded& rows, int64_t count);
  void Flush();
  /// No other call may follow.
  void Close();

  const std::vector<std::string>& published() const { return published_; }

 private:
  struct Files {
    std::unique_ptr<Output> data;
    std::unique_ptr<Output> side;
  };

  /// Returns a shard's path, which has "-of-N" only when `closing`, since N is unknown until then.
  std::string NameOf(size_t shard, bool closing) const;
  void StartShard(const File* existing);
  /// Writes out all that the encoder holds for the current shard. `last` says that no more will
  /// come.
  void Stage(bool last);
  void Publish(size_t shard, bool closing);

  std::string path_;
  std::optional<int64_t> shard_size_;
  std::shared_ptr<const FileSystem> store_;
  Encoder& encoder_;
  std::vector<Files> shards_;
  int64_t rows_in_last_ = 0;
  // The number of shards that are full and have been published, so that Flush() can pass them over.
  size_t finished_shards_ = 0;
  bool appending_;
  // Whether an old file of this name is still to be replaced. The first publication does that.
  bool replacing_;
  std::vector<std::string> published_;
};

}  // namespace recordmill
