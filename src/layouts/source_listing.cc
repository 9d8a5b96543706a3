#include "layouts/source_listing.h"

#include "base/fail.h"
#include "formats/registry.h"
#include "io/local.h"
#include "io/paths.h"
#include "layouts/brace_sources.h"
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

void AddPath(const std::string& path, const NamedPath& named, const OpenOptions& options,
             std::vector<ListedFile>& out) {
  const auto system = LocalFileSystem(options.storage);
  for (const FileInfo& file : named.files) out.push_back({.path = file.path, .named = true});
  if (named.kind == NamedPath::kFolder) AddFolder(ListFolder(*system, path), options, out);
  if (named.kind == NamedPath::kPattern) {
    const PatternMatches matches = SortMatches(*system, Glob(*system, path), options);
    AddFiles(matches.files, out);
    for (const std::string& folder : matches.folders) {
      AddFolder(ListFolder(*system, folder), options, out);
    }
  }
}

}  // namespace

std::vector<ListedFile> ListSource(const std::string& source, const OpenOptions& options) {
  std::vector<ListedFile> files;
  if (const auto paths = ExpandSource(source, options.storage)) {
    // Like those of a set, the shards that are not there yet may still be written.
    const std::vector<NamedPath> resolved = ResolvePaths(*paths, options.storage);
    for (size_t i = 0; i < paths->size(); ++i) AddPath((*paths)[i], resolved[i], options, files);
    return files;
  }
  const NamedPath named = ResolvePath(*LocalFileSystem(options.storage), source);
  if (named.kind == NamedPath::kNothing) Fail(Kind::kNotFound, {source}, "no such file or folder");
  AddPath(source, named, options, files);
  return files;
}

}  // namespace recordmill
