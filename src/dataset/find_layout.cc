#include "dataset/find_layout.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/fail.h"
#include "dataset/companions.h"
#include "dataset/matches.h"
#include "formats/registry.h"
#include "index/sniff.h"
#include "io/folder_labels.h"
#include "io/paths.h"
#include "recordmill/dataset.h"

namespace recordmill {
namespace {

using Type = FileInfo::Type;

bool Lists(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

void RefuseOtherCompression(const std::string& path, std::string_view head) {
  static constexpr std::pair<std::string_view, std::string_view> kMagics[] = {
      {"BZh", "bzip2"},
      {"\xFD"
       "7zXZ",
       "xz"},
      {"\x04\x22\x4D\x18", "LZ4"},
      {"PK\x03\x04", "zip"}};
  for (const auto& [magic, name] : kMagics) {
    if (!head.starts_with(magic)) continue;
    Fail(Kind::kUnsupported, {path, 0},
         "this is compressed with {}; unpack it, since only gzip, zlib and zstd are read as they "
         "lie",
         name);
  }
}

/// Shards of one set have the same name but for its digits.
std::string NamePattern(const std::string& path) {
  std::string name = BaseName(path);
  std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
  return name;
}

class LayoutFinder {
 public:
  explicit LayoutFinder(const OpenOptions& options) : options_(options) {
    if (!options.format.empty()) layout_.format = &FormatNamed(options.format);
  }

  void Add(const std::string& source, bool alone) {
    system_ = FileSystemFor(source, options_.storage);
    const std::optional<ShardName> set = ShardName::ParseSet(source);
    if (source.empty()) WrongCall("the path is empty");
    if (const std::optional<FileInfo> info = system_->Stat(source)) {
      if (info->type == Type::kFolder) return AddFolder(source, alone);
      AddFiles(source, {*info}, true);
    } else if (set && !IsGlob(BaseName(source))) {
      AddSet(source, *set);
    } else if (IsGlob(source)) {
      AddGlob(source, alone);
    } else if (const auto data = DataFileOfPrefix(source, options_)) {
      Add(*data, alone);
    } else {
      Fail(Kind::kNotFound, {source}, "no such file or folder");
    }
  }

  Layout Finish() {
    if (!options_.split.empty() && !by_convention_) {
      WrongCall("split='{}' needs a folder whose metadata lists splits", options_.split);
    }
    const bool files =
        std::ranges::any_of(layout_.shards, [](const Shard& s) { return s.file != nullptr; });
    if (layout_.format == nullptr && files) layout_.format = &FormatOfEmptyFiles();
    if (layout_.format != nullptr) CheckOptions(*layout_.format, options_);
    return std::move(layout_);
  }

 private:
  void AddSet(const std::string& source, const ShardName& set) {
    const std::vector<FileInfo> files = ListSet(*system_, set);
    if (files.empty())
      Fail(Kind::kNotFound, {source}, "none of its shards exists, such as {}", set.Path(0));
    RequireWholeSets(source, files, "*");
    AddFiles(source, files, true);
  }

  void AddGlob(const std::string& pattern, bool alone) {
    std::vector<FileInfo> found = Glob(*system_, pattern);
    if (found.empty()) Fail(Kind::kNotFound, {pattern}, "no file matches this pattern");
    PatternMatches matches = SortMatches(*system_, std::move(found), options_);
    const bool single = alone && matches.files.empty() && matches.folders.size() == 1;
    if (!matches.files.empty() || matches.folders.empty()) {
      std::ranges::move(matches.side_files, std::back_inserter(matches.files));
      AddFound(pattern, std::move(matches.files), BaseName(pattern));
    }
    for (const std::string& folder : matches.folders) AddFolder(folder, single);
    if (!matches.left_out.empty()) {
      Warn(fmt::format("{}: left out these other files, or folders (**/* looks inside those): {}",
                       pattern, ListNames(matches.left_out, 5)));
    }
  }

  void AddFolder(const std::string& folder, bool alone) {
    std::vector<FileInfo> entries = system_->List(folder);
    SortNaturally(entries);
    for (const Format* format : AllFormats()) {
      if (!options_.format.empty() && format != layout_.format) continue;
      std::optional<Layout> layout = format->ReadFolder(folder, entries, options_);
      if (!layout) continue;
      by_convention_ = true;
      if (!alone && (layout->has_schema() || layout->ranges)) {
        Fail(Kind::kInvalidArgument, {folder},
             "a folder with metadata of its own opens alone; combine data sets with mix()");
      }
      Agree(*format, folder);
      layout->format = format;
      layout->shards.insert(layout->shards.begin(), layout_.shards.begin(), layout_.shards.end());
      layout_ = *std::move(layout);
      return;
    }
    AddFound(folder, std::move(entries), "*");
  }

  /// Files that the user did not name one by one, and so may not all be data.
  void AddFound(const std::string& source, std::vector<FileInfo> found,
                const std::string& pattern) {
    const bool folders = std::ranges::count(found, Type::kFolder, &FileInfo::type) > 0;
    std::erase_if(found, [](const FileInfo& f) { return f.type != Type::kFile; });
    std::vector<FileInfo> json_files;
    std::ranges::copy_if(found, std::back_inserter(json_files),
                         [](const FileInfo& f) { return MayBeData(f.path); });
    std::erase_if(found, [](const FileInfo& f) { return IsSideFile(f.path); });
    DropCompanions(found, options_);
    if (AddDataFiles(source, found, json_files, !folders) == 0) {
      Fail(Kind::kNotFound, {source}, "no record files are here{}",
           folders ? "; to look in the folders below, use a pattern with **/*" : "");
    }
    const std::set<std::string> left_out = std::exchange(left_out_, {});
    std::erase_if(found, [&](const FileInfo& f) { return left_out.contains(f.path); });
    RequireWholeSets(source, found, pattern);
    // In natural order a file comes right before its compressed copy.
    const auto twin = std::ranges::adjacent_find(found, [](const FileInfo& a, const FileInfo& b) {
      return a.path + ".gz" == b.path || a.path + ".zst" == b.path;
    });
    if (twin != found.end()) {
      Warn(fmt::format("both {} and {} are read; if one is a copy, choose with a pattern",
                       twin->path, std::next(twin)->path));
    }
    if (!left_out.empty()) {
      Warn(fmt::format("{}: left out, since they are not record files like the others: {}", source,
                       ListNames({left_out.begin(), left_out.end()}, 5)));
    }
  }

  /// Adds `found` or, if none of it is data, those of `json_files` that are, which then replace it.
  /// With `last_resort`, unreadable JSON counts where there is no other, so that its fault is told.
  size_t AddDataFiles(const std::string& source, std::vector<FileInfo>& found,
                      const std::vector<FileInfo>& json_files, bool last_resort) {
    std::optional<Error> all_strays;
    try {
      if (const size_t added = AddFiles(source, found, false); added > 0) {
        if (layout_.format != nullptr && layout_.format->traits().secondary) {
          WarnOfUnreadJson(source, Matching(json_files, Match::kYes));
        }
        return added;
      }
    } catch (const Error& error) {
      if (error.kind() != Kind::kUnsupported) throw;
      all_strays = error;
    }
    std::vector<FileInfo> data = Matching(json_files, Match::kYes);
    if (data.empty() && all_strays) throw Error(*all_strays);
    if (data.empty() && last_resort) data = Matching(json_files, Match::kDamaged);
    for (const FileInfo& file : found) left_out_.insert(file.path);
    for (const FileInfo& file : json_files) left_out_.insert(file.path);
    for (const FileInfo& file : data) left_out_.erase(file.path);
    found = std::move(data);
    return AddFiles(source, found, false);
  }

  /// Those of the files whose name pattern is shared by one that matches a format at least so well.
  std::vector<FileInfo> Matching(std::vector<FileInfo> files, Match least) const {
    std::set<std::string> patterns;
    const auto unmatched = [&](const FileInfo& f) {
      return !patterns.contains(NamePattern(f.path));
    };
    for (const FileInfo& info : files) {
      if (!unmatched(info)) continue;
      const std::string head = ReadSniffHead(*system_->Open(info, false));
      RefuseLfsPointer(info.path, head);
      if (Sniff(AllFormats(), head, head.size() == info.size).match >= least) {
        patterns.insert(NamePattern(info.path));
      }
    }
    std::erase_if(files, unmatched);
    return files;
  }

  static void WarnOfUnreadJson(const std::string& source, const std::vector<FileInfo>& files) {
    std::vector<std::string> paths;
    for (const FileInfo& info : files) paths.push_back(info.path);
    if (paths.empty()) return;
    Warn(fmt::format("{}: taken for metadata and left out: {}; name them in a list to read them",
                     source, ListNames(paths, 5)));
  }

  static void RequireWholeSets(const std::string& source, const std::vector<FileInfo>& files,
                               const std::string& pattern) {
    const std::string missing = MissingShards(files, pattern);
    if (!missing.empty()) Fail(Kind::kNotFound, {source}, "{}", missing);
  }

  /// What the first file with a name pattern turned out to be.
  struct Identified {
    const Format* format;
    FileInfo file;
    bool secondary;
  };

  /// One file speaks for all with its name pattern: that spares reads, and keeps a shard whose
  /// start is damaged from passing for a stray file.
  size_t AddFiles(const std::string& source, const std::vector<FileInfo>& files, bool named) {
    std::map<std::string, Error> strays;
    std::vector<Identified> fresh;
    std::vector<Shard> shards;
    for (const FileInfo& info : files) {
      const Shard& shard = shards.emplace_back(
          info.path, info.type == Type::kPipe ? nullptr : system_->Open(info, options_.mmap));
      const std::string pattern = NamePattern(info.path);
      if (!shard.file || identified_.contains(pattern) || (named && !options_.format.empty()))
        continue;
      const std::string head = ReadSniffHead(*shard.file);
      RefuseLfsPointer(info.path, head);
      try {
        const Format* format = FormatByCompanions(info.path, options_);
        if (format == nullptr) format = IdentifyFormat(info.path, head, head.size() == info.size);
        if (format == nullptr) continue;
        if (!options_.format.empty() && format != layout_.format) {
          Fail(Kind::kUnsupported, {info.path}, "it is {}", format->traits().name);
        }
        fresh.push_back({format, info, !named && IsSecondary(*format, head)});
        identified_.emplace(pattern, fresh.back().secondary);
      } catch (const Error& error) {
        if (named || error.kind() != Kind::kUnsupported) throw;
        strays.emplace(pattern, error);
      }
    }
    const bool has_primary = std::ranges::any_of(files, [&](const FileInfo& info) {
      const auto found = identified_.find(NamePattern(info.path));
      return found != identified_.end() && !found->second;
    });
    for (const auto& [format, info, secondary] : fresh) {
      if (secondary && has_primary) {
        identified_.erase(NamePattern(info.path));
        strays.emplace(NamePattern(info.path), Error(Kind::kUnsupported, {info.path}, "secondary"));
      } else if (info.size > 0 || layout_.format == nullptr) {
        Agree(*format, info.path);
      }
    }
    const auto stray = [&](const Shard& shard) {
      const std::string pattern = NamePattern(shard.path);
      return strays.contains(pattern) && !identified_.contains(pattern);
    };
    if (!shards.empty() && std::ranges::all_of(shards, stray)) {
      if (options_.format.empty()) {
        const Error& first = strays.begin()->second;
        throw Error(first.kind(), first.where(),
                    first.detail() + " (nor is any other in " + source + ")");
      }
      strays.clear();
    }
    const size_t before = layout_.shards.size();
    for (Shard& shard : shards) {
      if (stray(shard)) {
        left_out_.insert(shard.path);
      } else {
        layout_.shards.push_back(std::move(shard));
      }
    }
    return layout_.shards.size() - before;
  }

  void Agree(const Format& format, const std::string& path) {
    if (layout_.format != nullptr && layout_.format != &format) {
      Fail(Kind::kInvalidArgument, {path}, "this is {}, but {} is {}; a data set has one format",
           format.traits().name, first_path_, layout_.format->traits().name);
    }
    if (layout_.format == nullptr) first_path_ = path;
    layout_.format = &format;
  }

  const OpenOptions& options_;
  std::shared_ptr<const FileSystem> system_;
  Layout layout_;
  bool by_convention_ = false;
  std::string first_path_;
  std::map<std::string, bool> identified_;  // By name pattern: whether those files are secondary.
  std::set<std::string> left_out_;
};

}  // namespace

Layout FindLayout(const std::vector<std::string>& sources, const OpenOptions& options) {
  if (sources.empty()) WrongCall("the list of files is empty");
  LayoutFinder finder(options);
  for (const std::string& source : WithDataFiles(sources, options)) {
    finder.Add(source, sources.size() == 1);
  }
  Layout layout = finder.Finish();
  std::set<std::string> files;
  for (const Shard& shard : layout.shards) files.insert(shard.path);
  const FolderLabels labels(sources, files, options.storage);
  for (Shard& shard : layout.shards) shard.label = labels.Of(shard.path);
  return layout;
}

const Format* IdentifyFormat(const std::string& path, std::string_view head, bool whole) {
  RefuseLfsPointer(path, head);
  const Sniffed sniffed = Sniff(AllFormats(), head, whole);
  if (sniffed.compression != Compression::kNone && sniffed.match == Match::kYes &&
      dynamic_cast<const TableFormat*>(sniffed.format) != nullptr) {
    Fail(Kind::kUnsupported, {path, 0},
         "this is {} inside {}; unpack it, since it is read from its end",
         sniffed.format->traits().name, CompressionName(sniffed.compression));
  }
  if (sniffed.match == Match::kYes) return sniffed.format;
  RefuseOtherCompression(path, head);
  if (const Format* named = FormatByExtension(path)) return named;
  if (sniffed.format != nullptr || sniffed.empty) return sniffed.format;
  // A compressed stream that yields nothing is damaged, whatever it holds; reading it says how.
  if (sniffed.broken) return &FormatOfEmptyFiles();
  Fail(Kind::kUnsupported, {path, 0},
       "{} no record file of a known format; if its start is damaged, name its format{}",
       sniffed.compression == Compression::kNone ? "this is" : "this is compressed, but holds",
       AdviceOn(path, head));
}

void CheckOptions(const Format& format, const OpenOptions& options) {
  const FormatTraits& traits = format.traits();
  std::vector<std::string> payloads = traits.payloads;
  std::erase(payloads, "raw");
  if (dynamic_cast<const RecordFormat*>(&format) != nullptr) payloads.emplace_back("raw");
  if (!options.payload.empty() && !Lists(payloads, options.payload)) {
    WrongCall("{} has no payload '{}'; it has: {}", traits.name, options.payload,
              ListNames(payloads));
  }
  for (const auto& [key, value] : options.options) {
    if (!Lists(traits.options, key)) {
      WrongCall("{} has no option '{}'; it has: {}", traits.name, key, ListNames(traits.options));
    }
  }
}

const Format& FormatNamed(const std::string& name) {
  std::vector<std::string> names;
  for (const Format* format : AllFormats()) {
    if (format->traits().name == name) return *format;
    names.push_back(format->traits().name);
  }
  WrongCall("no format is called '{}'; there are: {}", name, ListNames(names));
}

std::optional<std::string> Detect(const std::string& path, const StorageOptions& storage) {
  const auto system = FileSystemFor(path, storage);
  const std::optional<FileInfo> info = system->Stat(path);
  if (!info) Fail(Kind::kNotFound, {path}, "no such file");
  if (info->type != Type::kFile) return std::nullopt;
  if (const Format* format = FormatByCompanions(path, {.storage = storage})) {
    return format->traits().name;
  }
  const std::string head = ReadSniffHead(*system->Open(*info, false));
  const Sniffed sniffed = Sniff(AllFormats(), head, head.size() == info->size);
  return sniffed.match == Match::kYes ? std::optional(sniffed.format->traits().name) : std::nullopt;
}

}  // namespace recordmill
