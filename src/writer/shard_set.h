#pragma once

#include <memory>
#include <string>
#include <vector>

#include "contracts/encoder.h"
#include "recordmill/writer.h"

namespace recordmill {

/// The files that one Writer fills: it cuts records into shards, and publishes them in an order
/// that never leaves a part looking like the whole. Destroying it drops what is not published.
class ShardSet {
 public:
  /// `existing` is the file to append to, or null. The encoder must outlive the set.
  ShardSet(std::string path, const WriterOptions& options, Encoder& encoder, const File* existing);

  void Write(const Encoded& rows, int64_t count);
  void Flush();
  /// Nothing may follow.
  void Close();

  const std::vector<std::string>& published() const { return published_; }

 private:
  struct Files {
    std::unique_ptr<Output> data;
    std::unique_ptr<Output> side;
  };

  std::string NameOf(size_t shard, bool closing) const;
  void StartShard(const File* existing);
  void Stage(bool last);
  void Publish(size_t shard, bool closing);

  std::string path_;
  std::optional<int64_t> shard_size_;
  std::shared_ptr<const FileSystem> store_;
  Encoder& encoder_;
  std::vector<Files> shards_;
  int64_t rows_in_last_ = 0;
  size_t settled_ = 0;  // Shards that are full, and published as such.
  bool appending_;
  bool replacing_;  // Until the first publication, unless appending.
  std::vector<std::string> published_;
};

}  // namespace recordmill
