#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace recordmill {

struct TfdsSplit {
  std::string name{};
  std::string file_template{};
  int64_t shards = 0;
  std::vector<int64_t> lengths{};  ///< Records in each shard. The oldest sets have none.
  uint64_t bytes = 0;              ///< Of all payloads, if its writer was TFDS; 0 is unknown.

  bool counted() const { return std::ssize(lengths) == shards; }
  int64_t records() const;
};

/// TFDS's dataset_info.json.
struct TfdsInfo {
  std::string name{};
  std::string config{};
  std::string version{};
  std::string file_format{};  ///< The container that is read, as TFDS names it: "tfrecord".
  std::vector<TfdsSplit> splits{};

  /// A shard's path within the folder. Throws BadData for a template that leads out of it.
  std::string ShardName(const TfdsSplit& split, int64_t shard) const;
  /// The data set's metadata, as JSON. `labels` holds class names by column.
  std::string Metadata(const std::string& split,
                       const std::map<std::string, std::vector<std::string>>& labels) const;
};

/// Chooses the first of `file_formats` in which the data set was written. Returns nullopt for
/// another library's file of the same name. Throws BadData.
std::optional<TfdsInfo> ParseTfdsInfo(std::string_view json,
                                      const std::vector<std::string>& file_formats);

}  // namespace recordmill
