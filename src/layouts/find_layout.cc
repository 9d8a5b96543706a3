#include "layouts/find_layout.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/fail.h"
#include "formats/registry.h"
#include "index/sniff.h"
#include "io/folder_labels.h"
#include "io/missing_shards.h"
#include "io/paths.h"
#include "layouts/brace_sources.h"
#include "layouts/companions.h"
#include "layouts/conventions.h"
#include "layouts/folder_files.h"
#include "layouts/hive.h"
#include "layouts/leftovers.h"
#include "layouts/listing.h"
#include "layouts/matches.h"
#include "layouts/named_path.h"
#include "layouts/omissions.h"
#include "layouts/splits.h"
#include "payloads/raw/payload.h"

namespace recordmill {
namespace {

using Type = FileInfo::Type;

/// Adds the user's sources to one layout, one after another.
class LayoutFinder {
 public:
  explicit LayoutFinder(const OpenOptions& options)
      : options_(options),
        named_format_(options.format.empty() ? nullptr : &FormatNamed(options.format)),
        layout_{.format = named_format_} {}

  /// `alone` says that it is the only source.
  void Add(const std::string& source, bool alone) {
    if (source.empty()) WrongCall("the path is empty");
    if (const auto paths = ExpandSource(source, options_.storage)) {
      AddExpanded(source, WithDataFiles(*paths, options_), alone);
    } else {
      AddResolved(source, ResolvePath(*FileSystemFor(source, options_.storage), source), alone);
    }
  }

  Layout Finish() {
    if (!options_.split.empty() && !split_applied_) {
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
  /// Braces name their paths as a list does, but those that are not there are missing shards.
  void AddExpanded(const std::string& source, const std::vector<std::string>& paths, bool alone) {
    const std::vector<NamedPath> resolved = ResolvePaths(paths, options_.storage);
    std::vector<size_t> present;
    std::vector<std::string> missing;
    for (size_t i = 0; i < paths.size(); ++i) {
      if (resolved[i].kind != NamedPath::kNothing || IsPrefixOfData(paths[i])) {
        present.push_back(i);
      } else {
        missing.push_back(paths[i]);
      }
    }
    if (present.empty()) {
      Fail(Kind::kNotFound, {source}, "none of its shards exists, such as {}", paths[0]);
    }
    if (!missing.empty()) {
      ReportMissingShards(
          options_, source,
          fmt::format("{} of its {} shards {} missing: {}", missing.size(), paths.size(),
                      missing.size() == 1 ? "is" : "are", ListNames(missing, 10)));
    }
    for (const size_t i : present) AddResolved(paths[i], resolved[i], alone && paths.size() == 1);
  }

  /// A prefix has no extension. Not asking about other paths spares requests for each missing one.
  bool IsPrefixOfData(const std::string& path) const {
    return FormatByExtension(path) == nullptr && DataFileOfPrefix(path, options_).has_value();
  }

  void AddResolved(const std::string& source, const NamedPath& named, bool alone) {
    system_ = FileSystemFor(source, options_.storage);
    if (named.kind == NamedPath::kFile) {
      AddFiles(source, named.files, true);
    } else if (named.kind == NamedPath::kFolder) {
      AddFolder(source, source, alone);
    } else if (named.kind == NamedPath::kShardSet) {
      AddSet(source, named.files);
    } else if (named.kind == NamedPath::kPattern) {
      AddGlob(source, alone);
    } else if (const auto data = DataFileOfPrefix(source, options_)) {
      Add(*data, alone);
    } else {
      Fail(Kind::kNotFound, {source}, "no such file or folder");
    }
  }

  void AddSet(const std::string& source, const std::vector<FileInfo>& files) {
    if (files.empty()) {
      Fail(Kind::kNotFound, {source}, "none of its shards exists, such as {}",
           ShardName::ParseSet(source)->Path(0));
    }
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
  void AddFolder(const std::string& path, const std::string& base, bool alone) {
    const Folder folder = ListFolder(*system_, path);
    if (std::optional<Layout> layout = ReadByConvention(folder, options_, {named_format_})) {
      return AddLayout(*std::move(layout), path, alone);
    }
    FoundFiles found = FindFolderFiles(*system_, path, folder.entries, options_);
    if (base != path) found.base = base;
    AddFound(path, std::move(found));
  }

  void AddLayout(Layout layout, const std::string& folder, bool alone) {
    split_applied_ = true;
    if (!alone && layout.is_fixed()) {
      Fail(Kind::kInvalidArgument, {folder},
           "a folder with metadata of its own opens alone; combine data sets with mix()");
    }
    RequireSameFormat(*layout.format, folder);
    std::ranges::move(layout.shards, std::back_inserter(layout_.shards));
    layout.shards = std::move(layout_.shards);
    if (layout_.declared) layout.declared = layout_.declared;  // The first table's schema counts.
    layout_ = std::move(layout);
  }

  /// Files that the user did not name one by one, and so may not all be data.
  void AddFound(const std::string& source, FoundFiles all) {
    std::vector<FileInfo> found = std::move(all.files);
    const bool folders = std::ranges::count(found, Type::kFolder, &FileInfo::type) > 0;
    std::erase_if(found, [](const FileInfo& f) { return f.type != Type::kFile; });
    std::vector<FileInfo> json_files;
    std::ranges::copy_if(found, std::back_inserter(json_files),
                         [](const FileInfo& f) { return MayBeData(f.path); });
    std::erase_if(found, [&](const FileInfo& f) {
      return IsSideFile(f.path) ||
             (named_format_ != nullptr && IsSideFileOf(*named_format_, f.path));
    });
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
    split_applied_ = true;
    if (layout_.format == nullptr) return;
    // The folders of logs are runs, whatever their names.
    if (layout_.format->traits().open_ended) return;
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
    std::set<std::string> paths = std::exchange(left_out_, {});
    // Only now is the format known, and with it the side files that need no warning.
    std::erase_if(paths, [&](const std::string& path) {
      return layout_.format != nullptr && IsSideFileOf(*layout_.format, path);
    });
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
    Precedence best = Precedence::kArchives;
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
        RequireSameFormat(*format, info.path);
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
        throw Error(
            first.kind(), first.where(),
            first.detail() + " (no other file in " + source + " has a known format either)");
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

  void RequireSameFormat(const Format& format, const std::string& path) {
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
  const Format* const named_format_;  // Null unless the options name one.
  std::shared_ptr<const FileSystem> system_;
  Layout layout_;
  bool split_applied_ = false;  // Whether a source has made use of `split`.
  std::string first_path_;
  std::map<std::string, Precedence> identified_;  // By name pattern.
  // Of the source that is being added: the files that are not read, and their formats.
  std::set<std::string> left_out_;
  std::set<std::string> other_formats_;
};

/// Removes all that a layout says about columns. Raw records have only the one of their payload.
void DropColumns(Layout& layout) {
  for (Shard& shard : layout.shards) shard.partition.clear();
  layout = {.format = layout.format, .shards = std::move(layout.shards), .ranges = layout.ranges};
}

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
  if (layout.format != nullptr) FindCompanions(layout.shards, *layout.format, options.storage);
  if (WantsRawRecords(options)) DropColumns(layout);
  return layout;
}

}  // namespace recordmill
