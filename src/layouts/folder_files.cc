#include "layouts/folder_files.h"

#include <set>
#include <sstream>

#include "base/fail.h"
#include "index/sniff.h"
#include "io/missing_shards.h"
#include "io/paths.h"
#include "layouts/foreign.h"
#include "layouts/hive.h"
#include "layouts/hub_card.h"
#include "layouts/leftovers.h"
#include "layouts/listing.h"

namespace recordmill {
namespace {

using Files = std::vector<FileInfo>;
using Type = FileInfo::Type;

/// Without notes and leftovers, whose names must not make a split.
Files LikelyShards(Files files) {
  std::erase_if(files, [](const FileInfo& f) { return f.type != Type::kFile; });
  const auto is_side = [](const FileInfo& f) { return IsSideFile(f.path); };
  const bool only_json = std::ranges::all_of(files, is_side);
  std::erase_if(files,
                [&](const FileInfo& f) { return only_json ? !MayBeData(f.path) : is_side(f); });
  DropLeftovers(files, true);
  return files;
}

bool HasRecordName(const FileInfo& file) { return FormatByExtension(file.path) != nullptr; }

FoundFiles FilesOfSplits(const std::vector<Split>& splits, const std::string& wanted,
                         const std::string& base, const OpenOptions& options) {
  // Each split knows what it lacks, and a card may leave shards out on purpose.
  FoundFiles found{.base = base, .pattern = ""};
  std::set<std::string> taken;
  for (const size_t chosen : ChooseSplits(NamesOf(splits), wanted, base)) {
    const Split& split = splits[chosen];
    if (!split.missing.empty()) ReportMissingShards(options, base, split.missing);
    if (!split.files.empty()) found.splits.push_back(split.name);
    for (const FileInfo& file : split.files) {
      if (taken.insert(file.path).second) found.files.push_back(file);
    }
  }
  return found;
}

FoundFiles FindSplit(const FileSystem& system, const std::string& folder, const Files& entries,
                     const OpenOptions& options) {
  if (const std::optional<HubCard> card = HubCard::Read(system, folder, entries)) {
    const size_t slash = options.split.rfind('/');
    const std::string config = slash == std::string::npos ? "" : options.split.substr(0, slash);
    return FilesOfSplits(card->SplitsOf(config), options.split.substr(slash + 1), folder, options);
  }
  Files files = LikelyShards(FilesBelow(system, entries));
  // Images in train/ and test/ must not hide that the record files' names tell the splits.
  if (std::ranges::any_of(files, HasRecordName)) {
    std::erase_if(files,
                  [](const FileInfo& f) { return !HasRecordName(f) && !ShardName::Parse(f.path); });
  }
  FoundFiles found{.files = std::move(files), .base = folder};
  KeepSplit(found, options);
  return found;
}

/// The splits that a card gives a folder which is read without it.
std::vector<std::string> SplitsOfCard(const FileSystem& system, const std::string& folder,
                                      const Files& entries) try {
  const std::optional<HubCard> card = HubCard::Read(system, folder, entries);
  if (!card) return {};
  std::vector<Split> splits = card->SplitsOf("");
  std::erase_if(splits, [&](const Split& split) {
    return std::ranges::none_of(split.files, [&](const FileInfo& file) {
      return FolderOf(RelativePath(file.path, folder)).empty();
    });
  });
  return NamesOf(splits);
} catch (const Error&) {
  return {};
}

/// For a folder with no data of its own.
std::optional<FoundFiles> FindBelow(const FileSystem& system, const std::string& folder,
                                    const Files& entries, const std::string& table_kind) {
  const Files folders = VisibleFolders(entries);
  const FileInfo* data = FindEntry(entries, "data", Type::kFolder);
  if (table_kind == "Hudi") return FoundFiles{FilesBelow(system, folders), folder};
  if (table_kind == "Iceberg" && data != nullptr) {
    return FoundFiles{FilesBelow(system, {*data}), folder};
  }
  FoundFiles found{.base = folder};
  Files partitions;
  for (const FileInfo& inner : folders) {
    Files& list = IsPartitionFolder(inner.path) ? partitions : found.unread_folders;
    list.push_back(inner);
  }
  if (!partitions.empty()) {
    found.files = FilesBelow(system, partitions);
    if (!LikelyShards(found.files).empty()) return found;
  }
  if (data == nullptr) return std::nullopt;
  found.files = LikelyShards(ListIfPresent(system, data->path));
  if (std::ranges::none_of(found.files, HasRecordName)) return std::nullopt;
  if (SplitsByName(found.files, folder).empty()) return std::nullopt;
  std::erase_if(found.unread_folders, [&](const FileInfo& f) { return f.path == data->path; });
  return found;
}

}  // namespace

std::optional<Precedence> BestPrecedence(const FileSystem& system, const Files& entries) {
  Files files;
  std::ranges::copy_if(entries, std::back_inserter(files), [](const FileInfo& entry) {
    return entry.type == Type::kFile && !IsSideFile(entry.path);
  });
  DropLeftovers(files, false);
  // Each look inside a file may cost a round trip.
  constexpr size_t kMostLooks = 16;
  std::set<std::string> looked_at;
  std::optional<Precedence> best;
  for (const FileInfo& file : files) {
    const Format* format = FormatByExtension(file.path);
    std::string head;
    if (format == nullptr && looked_at.size() < kMostLooks &&
        looked_at.insert(NamePattern(file.path)).second) {
      head = ReadSniffHead(*system.Open(file, false));
      const Sniffed sniffed = Sniff(AllFormats(), head, head.size() == file.size);
      if (sniffed.match == Match::kYes) format = sniffed.format;
    }
    if (format == nullptr) continue;
    best = std::min(best.value_or(Precedence::kArchives), PrecedenceOf(*format, head));
  }
  return best;
}

FoundFiles FindFolderFiles(const FileSystem& system, const std::string& folder,
                           const Files& entries, const OpenOptions& options) {
  const std::string table_kind = TableKindOf(system, folder, entries);
  if (!table_kind.empty()) WarnOfUnreadLog(folder, table_kind);
  if (!options.split.empty()) return FindSplit(system, folder, entries, options);

  const Files folders = VisibleFolders(entries);
  if (!folders.empty()) {
    const std::optional<Precedence> own = BestPrecedence(system, entries);
    if (!own || *own >= Precedence::kSecondary) {
      if (const std::optional<HubCard> card = HubCard::Read(system, folder, entries)) {
        return FilesOfSplits(card->SplitsOf(""), "all", folder, options);
      }
    }
    if (!own) {
      RefuseForeignFolder(folder, entries);
      if (auto found = FindBelow(system, folder, entries, table_kind)) return *std::move(found);
    } else if (*own == Precedence::kArchives) {
      // A tar beside a table's folders is more likely a packed copy of them than the data.
      std::optional<FoundFiles> found = FindBelow(system, folder, entries, table_kind);
      if (found && BestPrecedence(system, found->files).value_or(*own) < *own) {
        return *std::move(found);
      }
    }
  }
  return {.files = entries,
          .base = folder,
          .unread_folders = folders,
          .splits = SplitsOfCard(system, folder, entries)};
}

std::string BaseOfPattern(const FileSystem& system, const std::string& pattern) {
  std::string base = FolderOf(pattern);
  // A folder may have brackets in its name.
  while (IsGlob(base) && (base.find_first_of("*?") != std::string::npos || !system.Stat(base))) {
    base = FolderOf(base);
  }
  return base;
}

Files VisibleMatches(const FileSystem& system, const std::string& pattern) {
  Files all = Glob(system, pattern);
  const std::string base = BaseOfPattern(system, pattern);
  std::set<std::string> asked;
  std::istringstream parts(RelativePath(pattern, base));
  for (std::string part; std::getline(parts, part, '/');) asked.insert(part);
  const bool asks_underscore =
      std::ranges::any_of(asked, [](const std::string& part) { return part.starts_with('_'); });
  const auto is_hidden = [&](const std::string& name) {
    // Glob() goes into a dotted folder only if the pattern has the dot.
    return IsHiddenFolder(name) && !asked.contains(name) && !name.starts_with('.') &&
           !(asks_underscore && name.starts_with('_'));
  };

  Files visible;
  std::set<std::string> unread;
  for (const FileInfo& match : all) {
    const std::string relative = RelativePath(match.path, base);
    std::istringstream folders(match.type == Type::kFolder ? relative : FolderOf(relative));
    bool hidden = false;
    for (std::string name; std::getline(folders, name, '/');) hidden |= is_hidden(name);
    if (!hidden) visible.push_back(match);
    // Other readers of such files would not pass over them, so the user may not expect it.
    const Format* format =
        hidden && !IsSideFile(match.path) ? FormatByExtension(match.path) : nullptr;
    if (format != nullptr && !format->traits().hides_underscored)
      unread.insert(FolderOf(match.path));
  }
  if (visible.empty()) return all;
  if (!unread.empty()) {
    Warn(
        fmt::format("{}: left out these folders as hidden or temporary: {}; name them to read them",
                    pattern, ListNames({unread.begin(), unread.end()}, 5)));
  }
  return visible;
}

void KeepSplit(FoundFiles& found, const OpenOptions& options) {
  const Files files = LikelyShards(found.files);
  std::vector<Split> splits = SplitsByName(files, found.base);
  if (splits.empty()) {
    // As on the Hub it is all "train", unless the folder's own name says otherwise.
    const std::string bare = found.base.substr(0, found.base.find_last_not_of('/') + 1);
    const std::string own = BaseName(bare);
    splits.push_back({IsSplitKeyword(own) ? own : "train", files});
  }
  for (Split& split : splits) split.missing = MissingShards(split.files, found.pattern);
  found = FilesOfSplits(splits, options.split, found.base, options);
}

}  // namespace recordmill
