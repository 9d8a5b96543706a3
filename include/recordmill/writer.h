#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "recordmill/error.h"
#include "recordmill/options.h"

namespace recordmill {

struct WriterOptions {
  std::string format{};       ///< Empty: tell by the name.
  std::string compression{};  ///< Empty: by the name's ending, or else the format's default.
  FormatOptions options{};
  /// Add to the file, if there is one, after checking that it is whole.
  bool append = false;
  /// Records a file. "train.parquet" then stands for "train-00000-of-00003.parquet" and so on.
  std::optional<int64_t> shard_size{};
  StorageOptions storage{};
  /// Where keys start to count, in a format that has them, for rows that bring none.
  int64_t first_key = 0;
  /// For shards that are written apart: rows, not written themselves, that decide in the first
  /// batch's place what the types leave open, such as whether lists are vectors or sequences.
  std::shared_ptr<arrow::RecordBatch> like{};
};

/// Writes one file or one set of shards. Nothing is published, and no existing file is touched,
/// before Flush() or Close(). One thread at a time.
///
/// A value that the format cannot hold throws kSchema; the whole call then counts for nothing,
/// and writing can go on. After any other failure only Abort() is left.
class Writer {
 public:
  explicit Writer(const std::string& path, const WriterOptions& options = {});
  Writer(Writer&&) noexcept;
  Writer& operator=(Writer&&) noexcept;
  /// As Abort().
  ~Writer();

  /// One record, as it is: the same as a batch with the one column `record`.
  void Write(std::string_view record);
  void WriteBatch(const std::shared_ptr<arrow::RecordBatch>& batch);

  /// Publishes every record so far. Shards have no "-of-N" in their names until Close().
  void Flush();
  /// Publishes everything, once it is safe on the disk. A second call does nothing.
  void Close();
  /// Drops what has not been published.
  void Abort() noexcept;

  /// Whether the format stores a column of JSON text (see IsJsonText()) as the values that it
  /// spells.
  bool takes_json() const;
  /// The same for one column. In WebDataset that depends on the column's name.
  bool takes_json(const std::string& column) const;
  /// Records accepted so far.
  int64_t size() const;
  /// The published files, without side files.
  std::vector<std::string> paths() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

struct ConvertOptions {
  OpenOptions open{};  ///< Its `progress` is told of the conversion too.
  /// A name with no extension and no `format` keeps the format of the sources.
  WriterOptions write{};
  /// Instead of `write.shard_size`: at most this many shards, of one size but for the last.
  std::optional<int64_t> shards{};
  bool shuffle = false;
  uint64_t seed = 0;
};

struct Converted {
  int64_t records = 0;
  std::vector<std::string> paths{};
  std::vector<Damage> skipped{};
};

/// Rewrites a data set, in bounded memory and on all cores. Refuses to write over a source.
Converted Convert(const std::vector<std::string>& sources, const std::string& path,
                  const ConvertOptions& options = {});

}  // namespace recordmill
