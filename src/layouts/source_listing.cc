#include "layouts/source_listing.h"

#include "base/fail.h"
#include "formats/registry.h"
#include "io/local.h"
#include "io/paths.h"
#include "layouts/conventions.h"
#include "layouts/listing.h"
#include "layouts/matches.h"
#include "layouts/named_path.h"

namespace recordmill {
namespace {

void AddFiles(const std::vector<FileInfo>& entries, std::vector<ListedFile>& out) {
  for (const FileInfo& entry : entries) {
    if (entry.type == FileInfo::Type::kFile && !IsSideFile(entry.path)) out.push_back({entry.path});
  }
}

void AddFolder(const Folder& folder, const OpenOptions& options, std::vector<ListedFile>& out) {
  const Format* const named = options.format.empty() ? nullptr : &FormatNamed(options.format);
  const std::optional<Layout> layout = ReadByConvention(folder, options, {named, true});
  if (!layout) return AddFiles(folder.entries, out);
  if (layout->is_fixed()) {
    Fail(Kind::kUnsupported, {folder.path},
         "the folder's metadata fixes its records, so there is nothing to follow");
  }
  for (const Shard& shard : layout->shards) {
    out.push_back({.path = shard.path, .format = layout->format, .context = shard.context});
  }
}

}  // namespace

std::vector<ListedFile> ListSource(const std::string& source, const OpenOptions& options) {
  const auto system = LocalFileSystem(options.storage);
  const NamedPath named = ResolvePath(*system, source);
  if (named.kind == NamedPath::kNothing) Fail(Kind::kNotFound, {source}, "no such file or folder");
  std::vector<ListedFile> files;
  for (const FileInfo& file : named.files) files.push_back({.path = file.path, .named = true});
  if (named.kind == NamedPath::kFolder) AddFolder(ListFolder(*system, source), options, files);
  if (named.kind == NamedPath::kPattern) {
    const PatternMatches matches = SortMatches(*system, Glob(*system, source), options);
    AddFiles(matches.files, files);
    for (const std::string& folder : matches.folders) {
      AddFolder(ListFolder(*system, folder), options, files);
    }
  }
  return files;
}

}  // namespace recordmill
