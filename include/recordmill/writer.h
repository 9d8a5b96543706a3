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
  /// If empty, the extension of the path decides.
  std::string format{};
  /// If empty, the extension decides, or else the format's default applies.
  std::string compression{};
  FormatOptions options{};
  /// Whether to add to an existing file, after checking that it is undamaged, instead of replacing
  /// it.
  bool append = false;
  /// Maximum number of records per output file. If it is set, the path "train.parquet" stands for
  /// "train-00000-of-00003.parquet" and so on.
  std::optional<int64_t> shard_size{};
  StorageOptions storage{};
  /// In a format whose records have keys: the first key to assign, if the rows have no `_key`.
  int64_t first_key = 0;
  /// Sample rows, which are not written. A format that decides something from its first batch, such
  /// as whether lists are vectors or sequences, decides it from these. That keeps shards alike when
  /// separate writers write them.
  std::shared_ptr<arrow::RecordBatch> like{};
};

/// Writes one file or one set of shards. Readers see nothing, and no existing file is touched,
/// until Flush() or Close() *publishes* the records. Only one thread may use it at a time.
///
/// If the format cannot hold a value, the call throws an Error of kind kSchema and writes none of
/// its rows, and writing can continue. After any other failure, only Abort() may be called.
class Writer {
 public:
  explicit Writer(const std::string& path, const WriterOptions& options = {});
  Writer(Writer&&) noexcept;
  Writer& operator=(Writer&&) noexcept;
  /// Aborts the writer unless it was closed.
  ~Writer();

  /// Writes one record's bytes unchanged. That equals writing a batch whose only column is
  /// `record`.
  void Write(std::string_view record);
  void WriteBatch(const std::shared_ptr<arrow::RecordBatch>& batch);

  /// Publishes every record so far. Shards have no "-of-N" in their names until Close().
  void Flush();
  /// Publishes all records, after syncing them to the disk. A second call does nothing.
  void Close();
  /// Drops the records that have not been published, and closes the writer.
  void Abort() noexcept;

  /// Whether the format stores a column of JSON text (see IsJsonText()) as JSON values, not
  /// strings.
  bool takes_json() const;
  /// The same for one column. In WebDataset that depends on the column's name.
  bool takes_json(const std::string& column) const;
  /// The number of records accepted so far.
  int64_t size() const;
  /// The data files that have been published. Companion files, such as MXNet's .idx, are not
  /// listed.
  std::vector<std::string> paths() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

struct ConvertOptions {
  /// Its `progress` reports the conversion as well as the indexing.
  OpenOptions open{};
  /// If the path has no extension and `write.format` is empty, the sources' format is kept.
  WriterOptions write{};
  /// In place of `write.shard_size`: the most shards to write. All but the last have the same size.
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
