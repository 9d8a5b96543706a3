#include "layouts/source_listing.h"

#include "base/fail.h"
#include "formats/registry.h"
#include "io/local.h"
#include "io/paths.h"
#include "layouts/matches.h"

namespace recordmill {
namespace {

using Type = FileInfo::Type;

void AddFiles(const std::vector<FileInfo>& entries, std::vector<ListedFile>& out) {
  for (const FileInfo& entry : entries) {
    if (entry.type == Type::kFile && !IsSideFile(entry.path)) out.push_back({entry.path});
  }
}

void AddFolder(const std::string& folder, const OpenOptions& options,
               std::vector<ListedFile>& out) {
  std::vector<FileInfo> entries = LocalFileSystem(options.storage)->List(folder);
  SortNaturally(entries);
  for (const Format* format : AllFormats()) {
    if (!options.format.empty() && format->traits().name != options.format) continue;
    const std::optional<Layout> layout = format->ReadFolder(folder, entries, options);
    if (!layout) continue;
    if (layout->has_schema() || layout->ranges) {
      Fail(Kind::kUnsupported, {folder},
           "the folder's metadata fixes its records, so there is nothing to follow");
    }
    for (const Shard& shard : layout->shards) out.push_back({shard.path, format});
    return;
  }
  AddFiles(entries, out);
}

}  // namespace

std::vector<ListedFile> ListSource(const std::string& source, const OpenOptions& options) {
  const auto system = LocalFileSystem(options.storage);
  const std::optional<FileInfo> info = system->Stat(source);
  const std::optional<ShardName> set = ShardName::ParseSet(source);
  std::vector<ListedFile> files;
  if (info && info->type == Type::kFolder) {
    AddFolder(source, options, files);
  } else if (info) {
    files.push_back({.path = source, .named = true});
  } else if (set && !IsGlob(BaseName(source))) {
    for (const FileInfo& shard : ListSet(*system, *set)) {
      files.push_back({.path = shard.path, .named = true});
    }
  } else if (IsGlob(source)) {
    const PatternMatches matches = SortMatches(*system, Glob(*system, source), options);
    AddFiles(matches.files, files);
    for (const std::string& folder : matches.folders) AddFolder(folder, options, files);
  } else {
    Fail(Kind::kNotFound, {source}, "no such file or folder");
  }
  return files;
}

}  // namespace recordmill
