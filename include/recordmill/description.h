#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace recordmill {

struct ShardSummary {
  std::string path{};
  /// The size of the file as it is stored.
  uint64_t bytes = 0;
  int64_t records = 0;
  std::string compression = "none";
};

/// Exact figures for one stored column.
struct ColumnSummary {
  /// The number of rows that have a value. An empty list counts as a value.
  int64_t present = 0;
  /// The number of rows that name the column, but give it neither a type nor a value.
  int64_t no_kind = 0;
  /// The number of rows whose value is an empty list.
  int64_t empty = 0;
  std::optional<int64_t> min_length{};
  std::optional<int64_t> max_length{};
  std::string content{};  ///< "JPEG" or "PNG", where a bytes column holds those.
};

/// What is inside the files of a data set.
struct Description {
  std::string format{};
  std::string payload{};
  std::vector<ShardSummary> shards{};
  /// By name, for those columns that the format has figures for.
  std::map<std::string, ColumnSummary> columns{};
  std::string metadata = "{}";  ///< A JSON object; its keys depend on the format.
  /// The class names that the files declare, by column.
  std::map<std::string, std::vector<std::string>> classes{};
  /// The columns whose values come from folder names or a table's log, not from the files.
  std::vector<std::string> partition_columns{};
};

/// Returns the dimension of a sparse column, and nullopt for any other column. Each row of a sparse
/// column is a list of samples, and each sample is a list of struct<index, value>.
std::optional<int64_t> SparseDim(const arrow::Field& field);

/// Whether a text column holds JSON, which is how values that have no single Arrow type are
/// delivered. Such a field has the metadata "recordmill_values": "json".
bool IsJsonText(const arrow::Field& field);

/// Names a column's type briefly, as in "int64", "float32[?, 7]" or "sparse float32[?, 69]".
std::string DescribeType(const arrow::Field& field);

}  // namespace recordmill
