#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "io/file.h"
#include "recordmill/options.h"

namespace recordmill {

class Decoder;
class Format;

/// Values that all rows of a file share, by column, as text. An unset one is null.
using Partition = std::vector<std::pair<std::string, std::optional<std::string>>>;

struct Shard {
  std::string path{};
  std::shared_ptr<const File> file{};  ///< Null for a pipe.
  std::string label{};                 ///< A name that the layout gives it, such as its run.
  std::optional<int64_t> rows{};       ///< Promised by metadata; checked when it is indexed.
  Partition partition{};               ///< From `key=value` folders, or a table's log.
};

/// What a path stands for: the files, and whatever side files say about them.
struct Layout {
  const Format* format = nullptr;
  std::vector<Shard> shards{};

  /// Set where metadata gives the schema. If every shard has `rows` too, nothing is indexed until
  /// a row is read.
  std::shared_ptr<const Decoder> decoder{};
  /// Set instead where the metadata needs the index beside it: the files are indexed at open, and
  /// this makes the decoder from the one that the format would have used.
  std::function<std::shared_ptr<const Decoder>(const std::shared_ptr<const Decoder>&)>
      amend_decoder{};
  /// Conversions on top of the stored columns. The user's features replace these by name.
  Features features{};
  /// The [begin, end) ranges of rows, over all shards, that make up the data set. Unset: all.
  std::optional<std::vector<std::pair<int64_t, int64_t>>> ranges{};
  /// Set where a table's log lists its columns. They come in this order, partitions have these
  /// types, and a column that no file has is null.
  std::shared_ptr<arrow::Schema> declared{};

  bool has_schema() const { return decoder || amend_decoder; }
};

/// For shards that names or metadata promise, but that are not there. Throws kNotFound or, under
/// `missing_shards`, warns. `cause` says which they are.
void ReportMissingShards(const OpenOptions& options, const std::string& path,
                         const std::string& cause);

}  // namespace recordmill
