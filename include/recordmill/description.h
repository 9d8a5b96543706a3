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
  uint64_t bytes = 0;  ///< As stored.
  int64_t records = 0;
  std::string compression = "none";
};

/// Exact figures for one stored column.
struct ColumnSummary {
  int64_t present = 0;  ///< Rows with a value; an empty list is one.
  int64_t no_kind = 0;  ///< Rows that name the column but give it neither type nor value.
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
  std::map<std::string, ColumnSummary> columns{};  ///< Those that the format has figures for.
  std::string metadata = "{}";  ///< A JSON object; its keys depend on the format.
  /// The class names that the files declare, by column.
  std::map<std::string, std::vector<std::string>> classes{};
  /// The columns whose values come from folder names or a table's log, not from the files.
  std::vector<std::string> partition_columns{};
};

/// The dimension of a sparse column. Its rows are lists of samples, and those are lists of
/// struct<index, value>.
std::optional<int64_t> SparseDim(const arrow::Field& field);

/// Whether a text column holds JSON: values that have no one Arrow type, as they were written. Its
/// field has the metadata "recordmill_values": "json".
bool IsJsonText(const arrow::Field& field);

/// A column's type in a few characters: "int64", "float32[?, 7]", "sparse float32[?, 69]".
std::string DescribeType(const arrow::Field& field);

}  // namespace recordmill
