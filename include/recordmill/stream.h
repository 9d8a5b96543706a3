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
  int64_t batch_size = 1024;
  /// Wait for more at the end of the data, and for new files; deliver rows as they come. A file
  /// that is truncated, replaced or removed is an Error of kind kChanged.
  bool follow = false;
  /// Next() gives null once no byte has come for this long. It can be called again.
  std::optional<std::chrono::duration<double>> idle_timeout{};
  /// With `follow`: wait for a source that does not exist, and read a file that has changed again
  /// from its start, with a warning.
  bool retry = false;
  /// Rows of several captures have the column `_run`. This keeps it though `open.columns` lacks it.
  bool always_name_runs = false;
  /// Warn of a name in `open.columns` that the data still lacks after a few seconds, or at its end.
  bool warn_of_absent_columns = false;
};

/// What a stream has learnt of its data so far.
struct StreamHeader {
  std::shared_ptr<arrow::Schema> schema;  ///< Later batches may have more columns or wider types.
  Description description;
};

/// Rows in file order, with no index. Undeclared columns are typed by the records seen so far, so
/// a later batch may have more columns or wider types. One thread at a time.
class Stream {
 public:
  /// Fills the buffer's start and gives the count: 0 at the end, nullopt for "nothing yet".
  using ReadFunction = std::function<std::optional<size_t>(std::span<uint8_t>)>;

  /// Takes what Open() takes, and also pipes; "-" is standard input.
  explicit Stream(const std::vector<std::string>& sources, const StreamOptions& options = {});
  /// `rewind`, if given, makes Reset() possible.
  Stream(std::string name, ReadFunction read, std::function<void()> rewind,
         const StreamOptions& options = {});
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  ~Stream();

  /// The next batch, or null at the end. Rows before a failure are delivered before it is thrown.
  std::shared_ptr<arrow::RecordBatch> Next();
  /// The rows that are there now, or null. Never waits.
  std::shared_ptr<arrow::RecordBatch> Poll();

  /// Waits as Next() does, but only for a file's header or first record, and uses up no row.
  /// Nullopt if the idle timeout passes first.
  std::optional<StreamHeader> Header();

  /// Rows delivered so far.
  int64_t position() const;
  /// Starts again from the first row. A pipe cannot.
  void Reset();
  std::vector<Damage> skipped() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace recordmill
