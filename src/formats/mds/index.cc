#include "formats/mds/index.h"

#include <map>
#include <nlohmann/json.hpp>

#include "base/digest.h"
#include "base/fail.h"
#include "base/text.h"
#include "formats/mds/listed_shard.h"
#include "io/missing_shards.h"
#include "io/side_files.h"

namespace recordmill::mds {
namespace {

using Json = nlohmann::json;

constexpr int kIndexVersion = 2;

/// Null where it is absent.
const Json& Member(const Json& node, const char* key) {
  static const Json absent;
  const auto found = node.find(key);
  return found == node.end() ? absent : *found;
}

const std::string& TextIn(const Json& node, const char* key) {
  if (!Member(node, key).is_string()) Corrupt("'{}' is missing, or is not a string", key);
  return node[key].get_ref<const std::string&>();
}

uint64_t NumberIn(const Json& node, const char* key) {
  const Json& number = Member(node, key);
  if (!number.is_number_unsigned() || number.get<uint64_t>() > INT64_MAX) {
    Corrupt("'{}' is missing, or is not a count", key);
  }
  return number.get<uint64_t>();
}

/// From a name with an optional level, such as "zstd:7".
Compression CompressionNamed(std::string_view name) {
  constexpr std::pair<std::string_view, Compression> kNames[] = {{"zstd", Compression::kZstd},
                                                                 {"gz", Compression::kGzip},
                                                                 {"br", Compression::kBrotli},
                                                                 {"bz2", Compression::kBzip2},
                                                                 {"snappy", Compression::kSnappy}};
  for (const auto& [known, compression] : kNames) {
    if (name.substr(0, name.find(':')) == known) return compression;
  }
  throw BadData(Kind::kUnsupported, fmt::format("the compression '{:.40}' is unknown", name));
}

class IndexReader {
 public:
  IndexReader(const Folder& folder, std::string path, const OpenOptions& options)
      : folder_(folder),
        path_(std::move(path)),
        options_(options),
        files_(folder.system, folder.path, folder.entries) {}

  Layout Read(const Json& index) {
    if (Member(index, "version") != kIndexVersion) {
      Fail(Kind::kUnsupported, {path_}, "only version {} of an MDS index is read", kIndexVersion);
    }
    size_t number = 0;
    try {
      for (; number < index["shards"].size(); ++number) Add(index["shards"][number]);
    } catch (const BadData& bad) {
      Fail(bad.kind(), {path_}, "shard {}: {}", number, bad.what());
    }
    if (!missing_.empty()) {
      const std::string cause =
          fmt::format("it lists {} that cannot be found: {}", Count(missing_.size(), "shard"),
                      ListNames(missing_, 10));
      if (layout_.shards.empty()) Fail(Kind::kNotFound, {path_}, "{}", cause);
      ReportMissingShards(options_, path_, cause);
    }
    for (const auto& [function, known] : functions_) {
      if (known) continue;
      Warn(fmt::format("{}: the hashes of the unknown function '{}' are not checked", path_,
                       Printable(function.substr(0, 40))));
    }
    return std::move(layout_);
  }

 private:
  void Add(const Json& entry) {
    if (const std::string& format = TextIn(entry, "format"); format != "mds") {
      throw BadData(Kind::kUnsupported,
                    fmt::format("it is in Mosaic's '{:.40}' format, and only 'mds' is read; write "
                                "it again with MDSWriter",
                                format));
    }
    auto listed = std::make_shared<ListedShard>();
    Columns columns = ParseColumns(entry);
    if (!columns_ || *columns_ != columns) columns_ = std::make_shared<Columns>(std::move(columns));
    listed->columns = columns_;
    listed->records = NumberIn(entry, "samples");
    if (listed->records > UINT32_MAX) Corrupt("'samples' is more than a shard can hold");

    const Json& raw = Member(entry, "raw_data");
    const Json& packed = Member(entry, "zip_data");
    listed->raw_size = NumberIn(raw, "bytes");
    const FileInfo* raw_file = Find(TextIn(raw, "basename"));
    const FileInfo* packed_file = packed.is_null() ? nullptr : Find(TextIn(packed, "basename"));
    if (raw_file == nullptr && packed_file == nullptr) {
      missing_.push_back(Printable(TextIn(packed.is_null() ? raw : packed, "basename")));
      return;
    }
    // Mosaic's reader unpacks shards beside the compressed files, and may have been interrupted.
    const bool use_raw =
        raw_file != nullptr && (packed_file == nullptr || raw_file->size == listed->raw_size);
    if (!use_raw) listed->compression = CompressionNamed(TextIn(entry, "compression"));
    listed->file_size = NumberIn(use_raw ? raw : packed, "bytes");
    listed->digests = DigestsIn(use_raw ? raw : packed);

    const FileInfo& file = use_raw ? *raw_file : *packed_file;
    layout_.shards.push_back({.path = file.path,
                              .file = folder_.system.Open(file, options_.mmap),
                              .rows = static_cast<int64_t>(listed->records),
                              .context = listed});
  }

  /// The digests that can be checked.
  std::map<std::string, std::string> DigestsIn(const Json& file) {
    std::map<std::string, std::string> digests;
    const Json& hashes = Member(file, "hashes");
    if (!hashes.is_null() && !hashes.is_object()) Corrupt("'hashes' is not an object");
    for (const auto& hash : hashes.items()) {
      const auto [function, fresh] = functions_.emplace(hash.key(), false);
      if (fresh) function->second = MakeDigest(hash.key()) != nullptr;
      if (function->second) digests[hash.key()] = Lowercase(TextIn(hashes, hash.key().c_str()));
    }
    return digests;
  }

  /// The file that the index calls `name`, or null.
  const FileInfo* Find(const std::string& name) {
    PathInside(folder_.path, name, path_);  // Throws for a name that leads out of the folder.
    return files_.Find(name.starts_with("./") ? name.substr(2) : name);
  }

  const Folder& folder_;
  const std::string path_;  // Of index.json.
  const OpenOptions& options_;
  FileFinder files_;

  Layout layout_;
  std::vector<std::string> missing_;
  std::shared_ptr<const Columns> columns_;  // Of the latest shard.
  std::map<std::string, bool> functions_;   // The hash functions met, and whether each is known.
};

bool HoldsShards(const Folder& folder) {
  return std::ranges::any_of(folder.entries, [](const FileInfo& entry) {
    return (BaseName(entry.path) + ".").find(".mds.") != std::string::npos;
  });
}

/// Other programs have an index.json too, and some list "shards" in it.
bool IsMosaicIndex(const Json& index) {
  const Json& shards = Member(index, "shards");
  if (!shards.is_array() || !index.contains("version")) return false;
  return shards.empty() ? index.size() == 2 : shards[0].contains("raw_data");
}

}  // namespace

std::optional<Layout> ReadIndex(const Folder& folder, const OpenOptions& options) {
  const FileInfo* const file = FindEntry(folder.entries, kIndexName);
  if (file == nullptr) return std::nullopt;
  Json index;
  try {
    index = ParseJson(ReadSideFile(folder.system, *file));
    if (!IsMosaicIndex(index)) Corrupt("it is not an MDS index: it has no 'version' and 'shards'");
  } catch (const BadData& bad) {
    // Beside shards, going on without the index would hide any that are missing.
    if (!HoldsShards(folder)) return std::nullopt;
    Fail(bad.kind(), {file->path}, "{}; a pattern such as *.mds reads the shards without it",
         bad.what());
  }
  return IndexReader(folder, file->path, options).Read(index);
}

}  // namespace recordmill::mds
