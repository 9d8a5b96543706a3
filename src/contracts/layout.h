#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "contracts/shard.h"
#include "io/file.h"
#include "recordmill/options.h"

namespace recordmill {

class Decoder;
class Format;

/// What the user's paths stand for: the shards, and what their folder's metadata says about them.
struct Layout {
  /// Null only if every shard is a pipe and no format was named.
  const Format* format = nullptr;
  std::vector<Shard> shards{};

  /// Set if the metadata gives the whole schema, so that no survey is needed. If every shard has
  /// `rows` too, nothing is indexed until a row is read.
  std::shared_ptr<const Decoder> decoder{};
  /// Set instead of `decoder` if the metadata gives only part of the schema. The shards are then
  /// surveyed at open, and this makes the final decoder from the one that the survey led to.
  std::function<std::shared_ptr<const Decoder>(const std::shared_ptr<const Decoder>&)>
      amend_decoder{};
  /// Conversions on top of the stored columns. The user's features replace these by name.
  Features features{};
  /// The [begin, end) ranges of rows that make up the data set, counted through all shards.
  /// Unset means every row.
  std::optional<std::vector<std::pair<int64_t, int64_t>>> ranges{};
  /// Set if a table's log lists its columns. They come in this order, partition columns have these
  /// types, and a column that no file has is null.
  std::shared_ptr<arrow::Schema> declared{};

  bool has_schema() const { return decoder || amend_decoder; }
  /// Whether the metadata fixes the columns or the rows. Such a layout cannot be combined with
  /// other sources, or followed.
  bool is_fixed() const { return has_schema() || ranges.has_value(); }
};

/// A folder that has been listed. It lasts only for the call that it is passed to.
struct Folder {
  const FileSystem& system;
  std::string path;
  std::vector<FileInfo> entries;  ///< What it holds directly, in natural order.
};

/// A way to lay a data set out in a folder, such as that of TFDS or of a Delta table. The path
/// resolver offers each folder to the conventions in turn, and the first to give a layout has it.
struct FolderConvention {
  /// The convention is asked only about folders that have an entry with one of these names. A name
  /// that ends in "/" is that of a folder. With no markers it is asked about every folder.
  std::vector<std::string> markers{};
  /// Returns the shards of `options.split`, or nullopt if the folder is not of this convention
  /// after all. Throws Error if it is, but cannot be read. Layout::format may be left null.
  std::optional<Layout> (*read)(const Folder& folder, const OpenOptions& options) = nullptr;
  /// If files of a format with higher precedence lie beside the marker, those are read instead,
  /// and a warning says that this was left out. Empty means no warning.
  std::string contents{};
  /// Whether each split is a folder of this convention, named after the split. The resolver then
  /// applies `options.split` itself, and `read` gives only shards.
  bool in_split_folders = false;
};

}  // namespace recordmill
