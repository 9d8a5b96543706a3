#pragma once

#include <arrow/type_fwd.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "recordmill/description.h"
#include "recordmill/error.h"
#include "recordmill/options.h"

namespace recordmill {

struct StreamOptions {
  OpenOptions open{};
  /// The most rows per batch.
  int64_t batch_size = 1024;
  /// Whether to wait for more rows and new files at the end of the data, as `tail -f` does. If a
  /// file is truncated, replaced or removed meanwhile, the stream throws an Error of kind kChanged.
  bool follow = false;
  /// If set, Next() returns null once no byte has arrived for this long. It may then be called
  /// again.
  std::optional<std::chrono::duration<double>> idle_timeout{};
  /// With `follow`: whether to wait for a source that does not exist yet, and to read a changed
  /// file again from its start, with a warning, instead of throwing.
  bool retry = false;
  /// Rows from several captures have the column `_run`. This keeps it even if `open.columns` omits
  /// it.
  bool always_name_runs = false;
  /// Whether to warn if the data still lacks a column of `open.columns` after a few seconds, or at
  /// its end.
  bool warn_of_absent_columns = false;
};

/// What a stream has learnt of its data so far.
struct StreamHeader {
  std::shared_ptr<arrow::Schema> schema;  ///< Later batches may have more columns or wider types.
  Description description;
};

/// Reads rows in file order, with no index. Columns that no feature declares are typed by the
/// records seen so far, so a later batch may have more columns or wider types. Only one thread may
/// use it at a time.
class Stream {
 public:
  /// Reads into the start of the buffer. Returns the number of bytes read, 0 at the end of the
  /// data, or nullopt if no byte is available yet.
  using ReadFunction = std::function<std::optional<size_t>(std::span<uint8_t>)>;

  /// Reads anything that Open() takes, and also pipes. "-" is standard input.
  explicit Stream(const std::vector<std::string>& sources, const StreamOptions& options = {});
  /// Reads from a function. `name` appears in errors. `rewind` may be null; Reset() then throws.
  Stream(std::string name, ReadFunction read, std::function<void()> rewind,
         const StreamOptions& options = {});
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  ~Stream();

  /// Returns the next batch, or null at the end. The rows before a failure are delivered first.
  std::shared_ptr<arrow::RecordBatch> Next();
  /// Returns the rows that are available now, or null. It never waits.
  std::shared_ptr<arrow::RecordBatch> Poll();

  /// Waits for a file's header or first record, but consumes no row. Returns nullopt if the idle
  /// timeout passes first.
  std::optional<StreamHeader> Header();

  /// The number of rows delivered so far.
  int64_t position() const;
  /// Starts again from the first row. Throws for a pipe, which cannot be read twice.
  void Reset();
  std::vector<Damage> skipped() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace recordmill
