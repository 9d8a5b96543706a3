#include "layouts/delta.h"

#include <arrow/type.h>

#include <map>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/parse_number.h"
#include "base/text.h"
#include "columns/types.h"
#include "io/missing_shards.h"
#include "layouts/delta_log.h"
#include "layouts/hive.h"
#include "layouts/listing.h"

namespace recordmill {
namespace {

using Json = nlohmann::json;

/// Returns JSON null if the member is absent.
const Json& Member(const Json& node, const char* name) {
  static const Json absent;
  return node.contains(name) ? node[name] : absent;
}

TypePtr DecimalNamed(std::string name) {
  std::erase(name, ' ');
  const size_t open = name.find('(');
  const size_t comma = name.find(',');
  const int digits = ParseNumber<int>(name.substr(open + 1, comma - open - 1)).value_or(0);
  const int scale = ParseNumber<int>(name.substr(comma + 1, name.size() - comma - 2)).value_or(0);
  return arrow::Decimal128Type::Make(digits, scale).ValueOr(arrow::null());
}

/// Only partitions, and columns that no file has yet, get their types from here. So the null type
/// will do for what is nested.
TypePtr TypeOf(const Json& type) {
  static const std::map<std::string, TypePtr> kTypes = {
      {"string", arrow::large_utf8()},
      {"binary", arrow::large_binary()},
      {"boolean", arrow::boolean()},
      {"byte", arrow::int8()},
      {"short", arrow::int16()},
      {"integer", arrow::int32()},
      {"long", arrow::int64()},
      {"float", arrow::float32()},
      {"double", arrow::float64()},
      {"date", arrow::date32()},
      {"timestamp", arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")},
      {"timestamp_ntz", arrow::timestamp(arrow::TimeUnit::MICRO)}};
  const std::string name = type.is_string() ? type : "";
  if (name.starts_with("decimal(")) return DecimalNamed(name);
  return kTypes.contains(name) ? kTypes.at(name) : arrow::null();
}

/// What the actions so far add up to.
struct Snapshot {
  struct File {
    int64_t version;
    bool has_deletion_vector;
    std::map<std::string, std::string> partition;  // Without those that are null.
  };

  void Apply(const Json& action, int64_t version) {
    if (const Json& add = Member(action, "add"); !add.is_null()) Add(add, version);
    if (const Json& remove = Member(action, "remove"); !remove.is_null()) {
      // A commit that changes a file's deletion vector adds and removes it, in any order.
      const auto found = files.find(PercentDecoded(remove.at("path").get<std::string>()));
      if (found != files.end() && found->second.version < version) files.erase(found);
    }
    if (const Json& metadata = Member(action, "metaData"); !metadata.is_null())
      SetMetadata(metadata);
    if (const Json& protocol = Member(action, "protocol"); !protocol.is_null()) {
      reader_version = protocol.at("minReaderVersion");
      features.clear();
      for (const Json& name : Member(protocol, "readerFeatures")) features.push_back(name);
    }
  }

  void Add(const Json& add, int64_t version) {
    File file{version, !Member(add, "deletionVector").is_null(), {}};
    for (const auto& item : Member(add, "partitionValues").items()) {
      std::string value = item.value().is_null() ? "" : item.value().get<std::string>();
      if (!value.empty()) file.partition[item.key()] = std::move(value);
    }
    files[PercentDecoded(add.at("path").get<std::string>())] = std::move(file);
  }

  void SetMetadata(const Json& metadata) {
    const Json described = Json::parse(metadata.at("schemaString").get<std::string>());
    arrow::FieldVector fields;
    for (const Json& field : described.at("fields")) {
      fields.push_back(arrow::field(field.at("name"), TypeOf(field.at("type"))));
    }
    schema = arrow::schema(std::move(fields));
    partition_columns.clear();
    for (const Json& name : Member(metadata, "partitionColumns")) partition_columns.push_back(name);
    const Json& mode = Member(Member(metadata, "configuration"), "delta.columnMapping.mode");
    maps_columns = !mode.is_null() && Lowercase(mode) != "none";
  }

  std::map<std::string, File, decltype(&NaturalLess)> files{NaturalLess};
  std::shared_ptr<arrow::Schema> schema;
  std::vector<std::string> partition_columns;
  bool maps_columns = false;
  int64_t reader_version = 1;
  std::vector<std::string> features;
};

void RefuseUnreadable(const Snapshot& snapshot, const std::string& folder) {
  // The first two are harmless as long as the table only allows them.
  static constexpr std::string_view kKnown[] = {
      "deletionVectors",     "columnMapping", "timestampNtz",
      "v2Checkpoint",        "typeWidening",  "typeWidening-preview",
      "vacuumProtocolCheck", "variantType",   "variantType-preview"};
  const auto refuse = [&](const std::string& what, std::string_view advice) {
    Fail(Kind::kUnsupported, {folder}, "this Delta table uses {}, which cannot be read; {}", what,
         advice);
  };
  constexpr std::string_view kExport = "export it as plain Parquet";
  if (snapshot.maps_columns) refuse("column mapping (columnMapping)", kExport);
  for (const auto& [path, file] : snapshot.files) {
    if (!file.has_deletion_vector) continue;
    refuse("deletion vectors (deletionVectors)", "REORG TABLE ... APPLY (PURGE) removes them");
  }
  if (snapshot.reader_version > 3) {
    refuse(fmt::format("reader version {}", snapshot.reader_version), kExport);
  }
  for (const std::string& feature : snapshot.features) {
    if (std::ranges::count(kKnown, feature) == 0) refuse("the feature " + feature, kExport);
  }
}

}  // namespace

std::optional<Layout> ReadDeltaTable(const Folder& table, const OpenOptions& options) {
  const FileSystem& system = table.system;
  const std::string& folder = table.path;
  if (!options.split.empty()) {
    Fail(Kind::kInvalidArgument, {folder}, "a Delta table has no splits; use filter()");
  }
  const std::string log = JoinPath(folder, kDeltaLog);
  Snapshot snapshot;
  ReplayDeltaLog(system, log,
                 [&](const Json& action, int64_t version) { snapshot.Apply(action, version); });
  if (!snapshot.schema) {
    Fail(Kind::kCorrupt, {log},
         "the Delta log has no commit with a schema; a pattern such as *.parquet reads the files "
         "without it");
  }
  RefuseUnreadable(snapshot, folder);

  Layout layout{.declared = snapshot.schema};
  FileFinder finder(table.system, table.path, table.entries);
  std::vector<std::string> missing;
  for (const auto& [relative, file] : snapshot.files) {
    const std::string path = PathInside(folder, relative, log);
    const FileInfo* const found = finder.Find(RelativePath(path, folder));
    if (found == nullptr) {
      missing.push_back(relative);
      continue;
    }
    Shard& shard = layout.shards.emplace_back(path, system.Open(*found, options.mmap));
    for (const std::string& column : snapshot.partition_columns) {
      shard.partition.emplace_back(column, std::nullopt);
      if (file.partition.contains(column))
        shard.partition.back().second = file.partition.at(column);
    }
  }
  if (missing.empty()) return layout;
  const std::string cause = fmt::format("the Delta log lists {} that cannot be found: {}",
                                        Count(missing.size(), "file"), ListNames(missing, 5));
  if (layout.shards.empty()) Fail(Kind::kNotFound, {folder}, "{}", cause);
  ReportMissingShards(options, folder, cause);
  return layout;
}

}  // namespace recordmill
