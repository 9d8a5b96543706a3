#include "layouts/tfds/info.h"

#include <algorithm>
#include <numeric>
#include <set>

#include <fmt/ranges.h>
#include "layouts/listing.h"
#include "payloads/tfds/json.h"

namespace recordmill {
namespace {

using namespace tfds_json;

constexpr const char* kDefaultTemplate = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}";
constexpr int64_t kMaxShards = int64_t{1} << 20;
// With kMaxShards, it keeps every sum of lengths within 63 bits.
constexpr int64_t kMaxShardLength = int64_t{1} << 40;
constexpr size_t kMaxPathBytes = 1024;

TfdsSplit ReadSplit(const Json& node) {
  TfdsSplit split{Text(node, "name"), Text(node, "filepathTemplate", kDefaultTemplate)};
  if (split.name.empty()) Corrupt("a split has no name");
  for (const Json& value : List(node, "shardLengths")) {
    const int64_t length = Integer(value, "shardLengths", -1);
    if (length < 0 || length > kMaxShardLength) {
      Corrupt("a shard of split '{}' cannot have {} records", split.name, length);
    }
    split.lengths.push_back(length);
  }
  // Where both are given, old versions of TFDS went by the lengths and left numShards at 1.
  const int64_t declared = Integer(Member(node, "numShards"), "numShards", 0);
  split.shards = split.lengths.empty() ? declared : std::ssize(split.lengths);
  if (split.shards < 0 || split.shards > kMaxShards) {
    Corrupt("split '{}' cannot have {} shards", split.name, split.shards);
  }
  if (declared > 1 && declared != split.shards) {
    Warn(fmt::format("split '{}' has numShards {} but {} shardLengths; going by the lengths",
                     split.name, declared, split.shards));
  }
  split.bytes = std::max<int64_t>(Integer(Member(node, "numBytes"), "numBytes", 0), 0);
  return split;
}

}  // namespace

int64_t TfdsSplit::records() const {
  return std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
}

std::string TfdsInfo::ShardName(const TfdsSplit& split, int64_t shard) const {
  const size_t digits = std::max<size_t>(5, std::to_string(split.shards).size());
  const std::string index = fmt::format("{:0{}}", shard, digits);
  const std::string count = fmt::format("{:0{}}", split.shards, digits);
  const std::map<std::string_view, std::string> variables = {
      {"{DATASET}", name},           {"{SPLIT}", split.name},
      {"{FILEFORMAT}", file_format}, {"{SHARD_INDEX}", index},
      {"{NUM_SHARDS}", count},       {"{SHARD_X_OF_Y}", index + "-of-" + count}};

  std::string path;
  for (std::string_view rest = split.file_template; !rest.empty();) {
    const size_t size = rest.front() == '{' ? rest.find('}') + 1 : 1;
    if (rest.front() != '{') {
      path += rest.front();
    } else if (const auto found = variables.find(rest.substr(0, size)); found != variables.end()) {
      path += found->second;
    } else {
      Corrupt("the file template '{:.200}' has an unknown variable", split.file_template);
    }
    if (path.size() > kMaxPathBytes) Corrupt("the shard name '{:.40}...' is too long", path);
    rest.remove_prefix(size);
  }
  if (!StaysInside(path)) {
    Corrupt("the file template '{}' gives '{}', which is outside the folder", split.file_template,
            path);
  }
  return path;
}

std::string TfdsInfo::Metadata(
    const std::string& split, const std::map<std::string, std::vector<std::string>>& labels) const {
  Json out = {{"name", name}, {"version", version}, {"split", split}, {"labels", labels}};
  if (!config.empty()) out["config"] = config;
  for (const TfdsSplit& each : splits) {
    out["splits"][each.name] = each.counted() ? Json(each.records()) : Json();
  }
  return out.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::optional<TfdsInfo> ParseTfdsInfo(std::string_view json,
                                      const std::vector<std::string>& file_formats) {
  const Json root = Parse(json);
  // Hugging Face's file has no name, and a dictionary of splits.
  if (!root.contains("name") || Member(root, "splits").is_object()) return std::nullopt;

  const std::string format = Text(root, "fileFormat", "tfrecord");
  const Json& others = List(root, "alternativeFileFormats");
  const auto chosen = std::ranges::find_if(file_formats, [&](const std::string& name) {
    return name == format ||
           std::any_of(others.begin(), others.end(), [&](const Json& f) { return f == name; });
  });
  if (chosen == file_formats.end()) {
    throw BadData(Kind::kUnsupported, fmt::format("the TFDS file format is '{}'; only '{}' is read",
                                                  format, fmt::join(file_formats, "' or '")));
  }
  TfdsInfo info{Text(root, "name"), Text(root, "configName"), Text(root, "version"), *chosen};
  std::set<std::string> names;
  for (const Json& split : List(root, "splits")) {
    info.splits.push_back(ReadSplit(split));
    if (!names.insert(info.splits.back().name).second) {
      Corrupt("split '{}' is listed twice", info.splits.back().name);
    }
  }
  if (info.splits.empty()) Corrupt("it lists no split: the data set was never finished");
  return info;
}

}  // namespace recordmill
