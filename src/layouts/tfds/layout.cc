#include "layouts/tfds/layout.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "formats/registry.h"
#include "io/missing_shards.h"
#include "layouts/listing.h"
#include "layouts/tfds/info.h"
#include "layouts/tfds/slices.h"
#include "payloads/raw/payload.h"
#include "payloads/tfds/decoder.h"

namespace recordmill {
namespace {

constexpr const char* kInfoFile = "dataset_info.json";
constexpr const char* kFeaturesFile = "features.json";
constexpr uint64_t kMaxSideFileBytes = 64 * kMiB;
// Looking for config folders costs a listing each, which a folder of partitions should not pay.
constexpr size_t kMaxConfigs = 32;
struct Container {
  const char* file_format;  // As TFDS names it.
  const char* format;       // As the registry does.
  /// The bytes that it adds to each record. Unset if it compresses them, so that sizes say nothing.
  std::optional<uint64_t> record_overhead;
};
constexpr Container kContainers[] = {{"tfrecord", "tfrecord", 16},
                                     {"array_record", "arrayrecord", std::nullopt}};

/// Returns the containers that the registry has. A `format` that is not empty narrows them to one.
std::vector<Container> ReadableContainers(const std::string& format) {
  std::vector<Container> readable;
  for (const Container& container : kContainers) {
    const auto is_it = [&](const Format* one) { return one->traits().name == container.format; };
    const bool wanted = format.empty() || format == container.format;
    if (wanted && std::ranges::any_of(AllFormats(), is_it)) readable.push_back(container);
  }
  return readable;
}

/// Calls `use` with a side file's text, and gives whatever BadData it throws that file's name.
template <typename Use>
auto ParseSideFile(const FileSystem& system, const FileInfo& file, const Use& use) {
  if (file.size > kMaxSideFileBytes) {
    Fail(Kind::kLimit, {file.path}, "{} is too large for a TFDS metadata file",
         HumanBytes(file.size));
  }
  try {
    return use(ReadSideFile(system, file));
  } catch (const BadData& bad) {
    throw Error(bad.kind(), {file.path}, bad.what());
  }
}

void ReportMissing(const FileFinder& listing, const TfdsInfo& info,
                   const std::vector<std::string>& missing, size_t needed,
                   const OpenOptions& options) {
  const std::string& first = missing.front();
  const std::string stem = first.substr(0, first.find_last_not_of("0123456789-of") + 1);
  std::set<std::string> counts;
  for (const auto& [name, file] : listing.files()) {
    const size_t of = name.rfind("-of-");
    if (name.starts_with(stem) && of != std::string::npos && !first.ends_with(name.substr(of))) {
      counts.insert(name.substr(of));
    }
  }
  const std::string cause = fmt::format(
      "{} of the {} shards of '{}' are missing{}: {}", missing.size(), needed, info.name,
      counts.empty()
          ? ", as after a partial download"
          : fmt::format(", and files that end in '{}' disagree with shardLengths", *counts.begin()),
      ListNames(missing, 5));
  if (missing.size() == needed) Fail(Kind::kNotFound, {listing.PathOf(first)}, "{}", cause);
  ReportMissingShards(options, listing.PathOf(first), cause);
}

/// Fills in the shards that `slices` touch, and the ranges within them.
void AddShards(const TfdsInfo& info, const std::vector<ShardSlice>& slices, FileFinder& listing,
               const OpenOptions& options, Layout& layout) {
  struct Placed {
    const ShardSlice* slice;
    int64_t first_row;
  };
  std::map<std::string, Placed> placed;
  std::vector<std::string> missing;
  std::vector<std::pair<int64_t, int64_t>> ranges;
  int64_t rows = 0;
  bool counted = true;
  for (const ShardSlice& slice : slices) {
    const TfdsSplit& split = *slice.split;
    const std::string name = info.ShardName(split, slice.shard);
    const auto [at, fresh] = placed.try_emplace(name, &slice, rows);
    if (at->second.slice->split != &split || at->second.slice->shard != slice.shard) {
      Corrupt("the file template gives two shards the name '{}'", name);
    }
    counted &= split.counted();
    const FileInfo* file = listing.Find(name);
    if (file == nullptr) {
      if (fresh) missing.push_back(name);
      continue;
    }
    if (fresh) {
      layout.shards.push_back({file->path, listing.system().Open(*file, options.mmap)});
      if (split.counted()) layout.shards.back().rows = split.lengths[slice.shard];
      rows += layout.shards.back().rows.value_or(0);
    }
    const int64_t first = at->second.first_row;
    if (ranges.empty() || ranges.back().second != first + slice.begin) {
      ranges.emplace_back(first + slice.begin, 0);
    }
    ranges.back().second = first + slice.end;
  }
  if (!missing.empty()) ReportMissing(listing, info, missing, placed.size(), options);
  if (!counted && placed.size() < slices.size()) {
    throw BadData(Kind::kInvalidArgument, "records cannot be repeated without shardLengths");
  }
  if (counted && ranges != decltype(ranges){{0, rows}}) {
    layout.ranges = std::move(ranges);
  } else if (!counted && std::ranges::any_of(slices, [](const ShardSlice& slice) {
               return slice.split->counted() &&
                      slice.end - slice.begin != slice.split->lengths[slice.shard];
             })) {
    throw BadData(Kind::kInvalidArgument,
                  "a slice cannot be added to a split without shardLengths");
  }
}

/// Whether the files are as large as the metadata says. A shard that is cut short is not, but
/// neither are those of some third-party writers: only the index can tell the two apart.
bool SizesAgree(const TfdsInfo& info, const TfdsSplit& split, const Container& container,
                FileFinder& listing) {
  const uint64_t overhead = container.record_overhead.value_or(0);
  if (!split.counted()) return false;
  uint64_t total = 0;
  bool whole = true;
  for (int64_t shard = 0; shard < split.shards; ++shard) {
    const FileInfo* file = listing.Find(info.ShardName(split, shard));
    whole &= file != nullptr;
    if (file == nullptr) continue;
    if (file->size < overhead * split.lengths[shard]) return false;
    total += file->size;
  }
  if (!container.record_overhead) return whole;
  return whole && (split.bytes == 0 || total == split.bytes ||
                   total == split.bytes + overhead * split.records());
}

std::vector<std::string> LabelNames(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  std::vector<std::string> names;
  for (size_t at = 0; (at = text.find_first_not_of(kSpace, at)) != std::string_view::npos;) {
    const std::string_view line = text.substr(at, text.find('\n', at) - at);
    names.emplace_back(line.substr(0, line.find_last_not_of(kSpace) + 1));
    at += line.size();
  }
  return names;
}

/// TFDS does not note in features.json that a Text is optional, so the user has to be able to.
bool IsDeclaredOptional(const std::string& column, const OpenOptions& options) {
  return std::ranges::any_of(options.features, [&](const auto& entry) {
    const auto& [name, feature] = entry;
    const bool may_lack = feature.optional || feature.default_value;
    return may_lack && (feature.key.empty() ? name : feature.key) == column;
  });
}

void AddFeatures(const TfdsInfo& info, FileFinder& listing, bool trusted,
                 const OpenOptions& options, Layout& layout) {
  const FileInfo* file = listing.Find(kFeaturesFile);
  std::vector<TfdsLeaf> leaves = {{.undecodable = "the file is missing"}};
  if (file != nullptr) leaves = ParseSideFile(listing.system(), *file, ParseTfdsFeatures);

  std::vector<TfdsColumn> columns;
  std::vector<std::string> opaque;
  std::map<std::string, std::vector<std::string>> labels;
  for (TfdsLeaf& leaf : leaves) {
    const bool is_text = leaf.dtype && leaf.dtype->id() == arrow::Type::LARGE_STRING;
    if (is_text && leaf.sequence.empty()) leaf.optional |= IsDeclaredOptional(leaf.name, options);
    if (!leaf.undecodable.empty()) {
      Warn(fmt::format("{}: {} as stored: {}", listing.PathOf(kFeaturesFile),
                       leaf.name.empty() ? "features come" : "feature '" + leaf.name + "' comes",
                       leaf.undecodable));
    }
    if (const FileInfo* names = listing.Find(leaf.labels_file)) {
      labels[leaf.name] = ParseSideFile(listing.system(), *names, LabelNames);
    }
    if (!leaf.dtype) {
      opaque.push_back(leaf.name);
    } else if (const auto feature = columns.emplace_back(std::move(leaf)).conversion()) {
      layout.features.emplace_back(columns.back().field()->name(), *feature);
    }
  }
  const std::string split = options.split.empty() ? info.splits.front().name : options.split;
  const bool survey = !trusted || !opaque.empty();
  auto make = [columns = std::move(columns), opaque = std::move(opaque),
               metadata =
                   info.Metadata(split, labels)](const std::shared_ptr<const Decoder>& found) {
    return MakeTfdsDecoder(columns, opaque, found, metadata);
  };
  if (survey) {
    layout.amend_decoder = std::move(make);
  } else {
    layout.decoder = make(nullptr);
  }
}

std::optional<Layout> ReadVersion(FileFinder& listing, const OpenOptions& options) {
  const FileInfo* file = listing.Find(kInfoFile);
  if (file == nullptr) return std::nullopt;
  return ParseSideFile(
      listing.system(), *file, [&](std::string_view json) -> std::optional<Layout> {
        const std::vector<Container> containers = ReadableContainers(options.format);
        std::vector<std::string> file_formats;
        for (const Container& container : containers)
          file_formats.emplace_back(container.file_format);
        const std::optional<TfdsInfo> info = ParseTfdsInfo(json, file_formats);
        if (!info) return std::nullopt;
        const Container& container =
            containers[std::ranges::find(file_formats, info->file_format) - file_formats.begin()];
        Layout layout{&FormatNamed(container.format)};
        const std::vector<ShardSlice> slices = ResolveTfdsSplit(info->splits, options.split);
        AddShards(*info, slices, listing, options, layout);
        std::set<const TfdsSplit*> splits;
        for (const ShardSlice& slice : slices) splits.insert(slice.split);
        const bool trusted = std::ranges::all_of(splits, [&](const TfdsSplit* split) {
          return SizesAgree(*info, *split, container, listing);
        });
        if (!WantsRawRecords(options)) AddFeatures(*info, listing, trusted, options, layout);
        return layout;
      });
}

bool IsVersion(const std::string& name) {
  return std::ranges::count(name, '.') == 2 &&
         name.find_first_not_of("0123456789.") == std::string::npos;
}

void FindVersions(const FileSystem& system, const std::vector<FileInfo>& entries, bool descend,
                  std::vector<std::string>& out) {
  std::vector<std::string> configs;
  for (const FileInfo& entry : entries) {
    const std::string name = BaseName(entry.path);
    if (name.starts_with('.')) continue;
    if (entry.type != FileInfo::Type::kFolder) {
      descend = false;
    } else if (!IsVersion(name)) {
      configs.push_back(entry.path);
    } else if (system.Stat(JoinPath(entry.path, kInfoFile))) {
      out.push_back(entry.path);
    }
  }
  if (!descend || configs.size() > kMaxConfigs) return;
  for (const std::string& config : configs) FindVersions(system, system.List(config), false, out);
}

}  // namespace

std::vector<const Format*> TfdsFormats() {
  std::vector<const Format*> formats;
  for (const Container& container : ReadableContainers(""))
    formats.push_back(&FormatNamed(container.format));
  return formats;
}

std::optional<Layout> ReadTfdsFolder(const Folder& folder, const OpenOptions& options) {
  FileFinder listing(folder.system, folder.path, folder.entries);
  if (listing.Find(kInfoFile) != nullptr) return ReadVersion(listing, options);

  std::vector<std::string> versions;
  FindVersions(listing.system(), folder.entries, true, versions);
  if (versions.empty()) return std::nullopt;
  if (versions.size() > 1) {
    std::ranges::sort(versions, NaturalLess);
    Fail(Kind::kInvalidArgument, {folder.path}, "open one of the TFDS data sets in it: {}",
         ListNames(versions));
  }
  FileFinder version(folder.system, versions.front(), folder.system.List(versions.front()));
  return ReadVersion(version, options);
}

}  // namespace recordmill
