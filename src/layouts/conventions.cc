#include "layouts/conventions.h"

#include "base/fail.h"
#include "formats/registry.h"
#include "layouts/delta.h"
#include "layouts/folder_files.h"
#include "layouts/listing.h"
#include "layouts/saved_dataset.h"
#include "layouts/split_folders.h"
#include "layouts/tfds/layout.h"

namespace recordmill {
namespace {

struct Candidate {
  FolderConvention convention;
  /// The formats that it can lay out. The first is the usual one, and gives it its precedence.
  std::vector<const Format*> formats;
};

std::vector<Candidate> AllConventions() {
  const Format* const arrow = &FormatNamed("arrow");
  std::vector<Candidate> all;
  all.push_back({{{std::string(kDeltaLog) + "/"}, ReadDeltaTable}, {&FormatNamed("parquet")}});
  for (const Format* format : AllFormats()) {
    for (const FolderConvention& own : format->traits().conventions) all.push_back({own, {format}});
  }
  // TFDS has no marker here, since its dataset_info.json may lie up to two folders down.
  all.push_back({{{}, ReadTfdsFolder}, TfdsFormats()});
  // Arrow files beside other data are named when they are left out, but those below it are not.
  all.push_back(
      {{{kDictFile}, ReadSavedDataset, "the splits that `datasets` saved here"}, {arrow}});
  all.push_back({{{kStateFile, kInfoFile}, ReadSavedDataset}, {arrow}});
  return all;
}

bool HasMarker(const Folder& folder, const FolderConvention& convention) {
  const auto is_there = [&](std::string_view marker) {
    if (!marker.ends_with('/')) return FindEntry(folder.entries, marker) != nullptr;
    marker.remove_suffix(1);
    return FindEntry(folder.entries, marker, FileInfo::Type::kFolder) != nullptr;
  };
  return convention.markers.empty() || std::ranges::any_of(convention.markers, is_there);
}

/// A format that was added later must not take a folder from files that could be read before it,
/// unless those are likely to be notes.
bool GivesWay(const Format& format, const Folder& folder) {
  if (PrecedenceOf(format) != Precedence::kLater) return false;
  const std::optional<Precedence> best = BestPrecedence(folder.system, folder.entries);
  return best && *best < Precedence::kSecondary;
}

}  // namespace

std::optional<Layout> ReadByConvention(const Folder& folder, const OpenOptions& options,
                                       const ConventionFilter& filter) {
  for (const auto& [convention, formats] : AllConventions()) {
    const Format& usual = *formats.front();
    if (filter.format != nullptr && std::ranges::count(formats, filter.format) == 0) continue;
    if (filter.records_only && usual.records() == nullptr) continue;
    const bool by_split = convention.in_split_folders && !options.split.empty();
    if (by_split && !(options.format.empty() && GivesWay(usual, folder))) {
      if (std::optional<Layout> layout = ReadSplitFolders(folder, convention, options)) {
        layout->format = &usual;
        return layout;
      }
    }
    if (!HasMarker(folder, convention)) continue;
    if (options.format.empty() && GivesWay(usual, folder)) {
      if (convention.contents.empty()) continue;
      Warn(fmt::format(R"({}: left out {}; format="{}" reads those)", folder.path,
                       convention.contents, usual.traits().name));
      continue;
    }
    std::optional<Layout> layout = convention.read(folder, options);
    if (!layout) continue;
    if (by_split) RequireOwnSplit(folder.path, options.split);
    if (layout->format == nullptr) layout->format = &usual;
    return layout;
  }
  return std::nullopt;
}

}  // namespace recordmill
