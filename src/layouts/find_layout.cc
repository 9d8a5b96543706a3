#include "layouts/find_layout.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/fail.h"
#include "formats/registry.h"
#include "index/sniff.h"
#include "io/folder_labels.h"
#include "io/paths.h"
#include "layouts/companions.h"
#include "layouts/delta.h"
#include "layouts/folder_files.h"
#include "layouts/foreign.h"
#include "layouts/hive.h"
#include "layouts/leftovers.h"
#include "layouts/listing.h"
#include "layouts/matches.h"
#include "layouts/omissions.h"
#include "layouts/saved_dataset.h"
#include "layouts/splits.h"
#include "recordmill/dataset.h"

namespace recordmill {
namespace {

using Type = FileInfo::Type;

bool Lists(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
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
      if (info->type == Type::kFolder) return AddFolder(source, source, alone);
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
      WrongCall("split='{}' needs a folder or a pattern, whose metadata or names tell the splits",
                options_.split);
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
    std::vector<FileInfo> found = VisibleMatches(*system_, pattern);
    if (found.empty()) Fail(Kind::kNotFound, {pattern}, "no file matches this pattern");
    const std::string base = BaseOfPattern(*system_, pattern);
    PatternMatches matches = SortMatches(*system_, std::move(found), options_);
    const bool single = alone && matches.files.empty() && matches.folders.size() == 1;
    if (!matches.files.empty() || matches.folders.empty()) {
      std::ranges::move(matches.side_files, std::back_inserter(matches.files));
      FoundFiles files{std::move(matches.files), base, BaseName(pattern)};
      if (!options_.split.empty()) KeepSplit(files, options_);
      const size_t before = layout_.shards.size();
      AddFound(pattern, std::move(files));
      if (layout_.format != nullptr && layout_.format->traits().name == "parquet") {
        WarnOfTablesAround(*system_, base, std::span(layout_.shards).subspan(before));
      }
    }
    for (const std::string& folder : matches.folders) AddFolder(folder, base, single);
    if (!matches.left_out.empty()) {
      Warn(fmt::format("{}: left out these other files, or folders (**/* looks inside those): {}",
                       pattern, ListNames(matches.left_out, 5)));
    }
  }

  /// Partitions are named by the path below `base`.
  void AddFolder(const std::string& folder, const std::string& base, bool alone) {
    std::vector<FileInfo> entries = system_->List(folder);
    SortNaturally(entries);
    if (AddDeltaTable(folder, entries) || AddByFormat(folder, entries, alone) ||
        AddSavedDataset(folder, entries)) {
      return;
    }
    FoundFiles found = FindFolderFiles(*system_, folder, entries, options_);
    if (base != folder) found.base = base;
    AddFound(folder, std::move(found));
  }

  /// Whether `format` may read a folder by its metadata. One that came later may not take it from
  /// files that could be read before, unless those are likely to be notes.
  bool MayClaim(const Format& format, const std::vector<FileInfo>& entries) const {
    if (!options_.format.empty()) return &format == layout_.format;
    return PrecedenceOf(format) != Precedence::kLater ||
           BestPrecedence(*system_, entries).value_or(Precedence::kLater) >= Precedence::kSecondary;
  }

  bool AddDeltaTable(const std::string& folder, const std::vector<FileInfo>& entries) {
    if (FindEntry(entries, kDeltaLog, Type::kFolder) == nullptr) return false;
    if (!MayClaim(FormatNamed("parquet"), entries)) return false;
    if (!options_.split.empty()) {
      Fail(Kind::kInvalidArgument, {folder}, "a Delta table has no splits; use filter()");
    }
    Layout table = ReadDeltaTable(*system_, folder, options_);
    Agree(*table.format, folder);
    std::ranges::move(table.shards, std::back_inserter(layout_.shards));
    if (!layout_.declared) layout_.declared = table.declared;
    return true;
  }

  bool AddByFormat(const std::string& folder, const std::vector<FileInfo>& entries, bool alone) {
    for (const Format* format : AllFormats()) {
      if (!options_.format.empty() && format != layout_.format) continue;
      std::optional<Layout> layout = format->ReadFolder(folder, entries, options_);
      if (!layout || !MayClaim(*format, entries)) continue;
      by_convention_ = true;
      if (!alone && (layout->has_schema() || layout->ranges)) {
        Fail(Kind::kInvalidArgument, {folder},
             "a folder with metadata of its own opens alone; combine data sets with mix()");
      }
      Agree(*format, folder);
      layout->format = format;
      layout->shards.insert(layout->shards.begin(), layout_.shards.begin(), layout_.shards.end());
      layout_ = *std::move(layout);
      return true;
    }
    return false;
  }

  bool AddSavedDataset(const std::string& folder, const std::vector<FileInfo>& entries) {
    const Format& arrow = FormatNamed("arrow");
    if (!MayBeSavedDataset(entries)) return false;
    if (!MayClaim(arrow, entries)) {
      // Arrow files beside the others are named when they are left out, but those below are not.
      if (options_.format.empty() && FindEntry(entries, "dataset_dict.json") != nullptr) {
        Warn(folder +
             ": left out the splits that `datasets` saved here; format=\"arrow\" reads those");
      }
      return false;
    }
    const auto files = FindSavedDataset(*system_, folder, entries, options_);
    if (!files) return false;
    by_convention_ = true;
    Agree(arrow, folder);
    for (const FileInfo& info : *files) {
      layout_.shards.emplace_back(info.path, system_->Open(info, options_.mmap));
    }
    return true;
  }

  /// Files that the user did not name one by one, and so may not all be data.
  void AddFound(const std::string& source, FoundFiles all) {
    std::vector<FileInfo> found = std::move(all.files);
    const bool folders = std::ranges::count(found, Type::kFolder, &FileInfo::type) > 0;
    std::erase_if(found, [](const FileInfo& f) { return f.type != Type::kFile; });
    std::vector<FileInfo> json_files;
    std::ranges::copy_if(found, std::back_inserter(json_files),
                         [](const FileInfo& f) { return MayBeData(f.path); });
    std::erase_if(found, [](const FileInfo& f) { return IsSideFile(f.path); });
    DropCompanions(found, options_);
    left_out_ = DropLeftovers(found, json_files.empty());
    const size_t before = layout_.shards.size();
    if (AddDataFiles(source, found, json_files, !folders) == 0) {
      Fail(Kind::kNotFound, {source}, "no record files are here{}", AdviceOnFolders(all, folders));
    }
    std::erase_if(found, [&](const FileInfo& f) { return left_out_.contains(f.path); });
    RequireWholeSets(source, found, all.pattern);
    WarnOfLeftOut(source);

    const std::span<Shard> added = std::span(layout_.shards).subspan(before);
    WarnOfRepeats(added);
    by_convention_ = true;
    if (layout_.format == nullptr) return;
    // The folders of logs are runs, whatever their names.
    const FormatTraits& traits = layout_.format->traits();
    if (traits.open_ended || traits.file_per_run) return;
    for (Shard& shard : added) shard.partition = PartitionOf(RelativePath(shard.path, all.base));
    WarnOfDataBelow(*system_, source, all.unread_folders, *layout_.format, added);
    if (!options_.split.empty() || added.size() == 1 || !added.back().partition.empty()) return;
    WarnOfSplits(source, all.splits.empty() ? NamesOf(SplitsByName(found, all.base)) : all.splits);
  }

  static std::string AdviceOnFolders(const FoundFiles& found, bool has_folders) {
    if (!has_folders) return "";
    std::vector<std::string> splits;
    for (const FileInfo& folder : found.unread_folders) {
      if (IsSplitKeyword(BaseName(folder.path))) splits.push_back(BaseName(folder.path));
    }
    const std::string advice = "; to look in the folders below, use a pattern with **/*";
    return splits.empty() ? advice : advice + ", or `split` for one of: " + ListNames(splits);
  }

  void WarnOfLeftOut(const std::string& source) {
    const std::set<std::string> paths = std::exchange(left_out_, {});
    std::string advice;
    for (const std::string& name : std::exchange(other_formats_, {})) {
      advice += fmt::format("; format=\"{}\" reads those of that format", name);
    }
    if (paths.empty()) return;
    Warn(fmt::format("{}: left out, since they are not record files like the others: {}{}", source,
                     ListNames({paths.begin(), paths.end()}, 5), advice));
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

  void RequireWholeSets(const std::string& source, const std::vector<FileInfo>& files,
                        const std::string& pattern) const {
    const std::string missing = MissingShards(files, pattern);
    if (!missing.empty()) ReportMissingShards(options_, source, missing);
  }

  /// What the first file with a name pattern turned out to be.
  struct Identified {
    const Format* format;
    FileInfo file;
    Precedence precedence;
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
        fresh.push_back({format, info, named ? Precedence::kFirst : PrecedenceOf(*format, head)});
        identified_.emplace(pattern, fresh.back().precedence);
      } catch (const Error& error) {
        if (named || error.kind() != Kind::kUnsupported) throw;
        strays.emplace(pattern, error);
      }
    }
    Precedence best = Precedence::kLater;
    for (const FileInfo& info : files) {
      const auto found = identified_.find(NamePattern(info.path));
      if (found != identified_.end()) best = std::min(best, found->second);
    }
    for (const auto& [format, info, precedence] : fresh) {
      if (precedence > best) {
        other_formats_.insert(format->traits().name);
        identified_.erase(NamePattern(info.path));
        strays.emplace(NamePattern(info.path), Error(Kind::kUnsupported, {info.path}, "secondary"));
      } else if (info.size > 0 || layout_.format == nullptr) {
        Agree(*format, info.path);
      }
    }
    if (layout_.format != nullptr) other_formats_.erase(layout_.format->traits().name);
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
      Fail(Kind::kInvalidArgument, {path},
           "this is {}, but {} is {}; a data set has one format, so choose with a pattern or "
           "`format`",
           format.traits().name, first_path_, layout_.format->traits().name);
    }
    if (layout_.format == nullptr) first_path_ = path;
    layout_.format = &format;
  }

  const OpenOptions& options_;
  std::shared_ptr<const FileSystem> system_;
  Layout layout_;
  bool by_convention_ = false;  // Whether a source has made use of `split`.
  std::string first_path_;
  std::map<std::string, Precedence> identified_;  // By name pattern.
  // Of the source that is being added: the files that are not read, and their formats.
  std::set<std::string> left_out_;
  std::set<std::string> other_formats_;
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
  RefuseForeignFile(path, head, whole);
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
