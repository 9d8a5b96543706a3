#include "layouts/split_folders.h"

#include <algorithm>
#include <iterator>

#include "base/fail.h"
#include "base/muted_warnings.h"
#include "layouts/listing.h"
#include "layouts/splits.h"

namespace recordmill {
namespace {

/// Whether `name` is one of the parts of a `split` such as "train+val".
bool IsNamedIn(std::string split, const std::string& name) {
  std::erase(split, ' ');
  return ("+" + split + "+").find("+" + name + "+") != std::string::npos;
}

/// The name by which `split` could ask for a folder: its own, or else the usual name of its split,
/// such as "validation" for `val`.
std::string SplitNameOf(const std::string& folder, const std::string& split) {
  const std::string name = BaseName(folder);
  const std::string usual(UsualSplitName(name));
  return !IsNamedIn(split, name) && IsNamedIn(split, usual) ? usual : name;
}

}  // namespace

std::optional<Layout> ReadSplitFolders(const Folder& folder, const FolderConvention& convention,
                                       const OpenOptions& options) {
  const auto has_marker = [&](const FileInfo& inner) {
    return std::ranges::any_of(convention.markers, [&](const std::string& marker) {
      return folder.system.Stat(JoinPath(inner.path, marker)).has_value();
    });
  };
  const auto read = [&](const FileInfo& inner) {
    return convention.read(ListFolder(folder.system, inner.path), options);
  };
  // A folder may have thousands of subfolders, so only those with likely names are asked at first.
  std::vector<FileInfo> folders = VisibleFolders(folder.entries);
  const auto is_likely_split = [&](const FileInfo& inner) {
    const std::string name = BaseName(inner.path);
    return (IsSplitKeyword(name) || IsNamedIn(options.split, name)) && has_marker(inner);
  };
  const auto likely = std::ranges::find_if(folders, is_likely_split);
  if (likely == folders.end()) return std::nullopt;
  {
    // The marker may be another program's file of the same name.
    const MutedWarnings muted;
    const bool wanted = IsNamedIn(options.split, BaseName(likely->path));
    try {
      if (!wanted && !read(*likely)) return std::nullopt;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): that split was not asked for.
    }
  }

  std::erase_if(folders, [&](const FileInfo& inner) { return !has_marker(inner); });
  std::vector<std::string> names;
  for (const FileInfo& inner : folders) names.push_back(SplitNameOf(inner.path, options.split));
  Layout all;
  for (const size_t chosen : ChooseSplits(names, options.split, folder.path)) {
    std::optional<Layout> layout = read(folders[chosen]);
    if (!layout) return std::nullopt;
    std::ranges::move(layout->shards, std::back_inserter(all.shards));
  }
  return all;
}

void RequireOwnSplit(std::string folder, const std::string& split) {
  folder.erase(folder.find_last_not_of('/') + 1);
  const std::string name = SplitNameOf(folder, split);
  ChooseSplits({name == split || IsSplitKeyword(name) ? name : "train"}, split, folder);
}

}  // namespace recordmill
