#include "layouts/brace_sources.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "io/braces.h"
#include "io/paths.h"
#include "layouts/listing.h"

namespace recordmill {
namespace {

constexpr size_t kNone = std::string::npos;

/// From so many names in one folder of an object store on, listing it takes fewer requests.
constexpr size_t kNamesWorthListing = 8;

NamedPath ResolveToFiles(const FileSystem& system, const std::string& path) {
  NamedPath named = ResolvePath(system, path);
  const bool nothing = (named.kind == NamedPath::kShardSet && named.files.empty()) ||
                       (named.kind == NamedPath::kPattern && Glob(system, path).empty());
  return nothing ? NamedPath{NamedPath::kNothing} : named;
}

/// Whether the path could exist as it is written. Asking about one that cannot is an error.
bool MayExist(const std::string& path) {
  constexpr size_t kLongestName = 255;
  constexpr size_t kLongestPath = 1024;  // In an object store.
  if (IsUrl(path)) {
    const size_t bucket_end = path.find('/', path.find("://") + 3);
    return path.size() <= kLongestPath && path.find('{') > bucket_end;
  }
  for (size_t start = 0, end = 0; start < path.size(); start = end + 1) {
    end = std::min(path.find('/', start), path.size());
    if (end - start > kLongestName) return false;
  }
  return path.size() < 4 * kLongestPath;
}

bool Exists(const std::string& path, const StorageOptions& storage) {
  return MayExist(path) &&
         ResolveToFiles(*FileSystemFor(path, storage), path).kind != NamedPath::kNothing;
}

/// `webdataset` joins patterns with "::". So does fsspec its protocols, as in "zip://a::s3://b" and
/// "simplecache::s3://b"; such a source is left whole.
std::vector<std::string> SplitList(const std::string& source) {
  const std::string first = source.substr(0, source.find("::"));
  const bool chain = first.find("://") != kNone
                         ? !first.starts_with("s3://") && !first.starts_with("gs://")
                         : first.find_first_of("./{") == kNone;
  if (chain) return {source};
  std::vector<std::string> parts;
  for (size_t start = 0, end = 0; start <= source.size(); start = end + 2) {
    end = std::min(source.find("::", start), source.size());
    if (end > start) parts.push_back(source.substr(start, end - start));
  }
  return parts;
}

/// Returns the size of the longest start of `pattern` that has braces and is an existing folder.
size_t LiteralSize(const std::string& pattern, const StorageOptions& storage) {
  const size_t first_brace = pattern.find('{');
  for (size_t slash = pattern.rfind('/'); slash != kNone && slash > first_brace;
       slash = pattern.rfind('/', slash - 1)) {
    const std::string folder = pattern.substr(0, slash);
    if (MayExist(folder) && FileSystemFor(folder, storage)->Stat(folder)) return slash;
  }
  return 0;
}

}  // namespace

std::optional<std::vector<std::string>> ExpandSource(const std::string& source,
                                                     const StorageOptions& storage) try {
  if (!HasBraces(source) && source.find("::") == kNone) return std::nullopt;
  const std::vector<std::string> parts = SplitList(source);
  if (Exists(source, storage)) return std::nullopt;
  std::vector<std::string> paths;
  for (const std::string& part : parts) {
    const bool literal = !HasBraces(part) || (parts.size() > 1 && Exists(part, storage));
    const size_t fixed = literal ? part.size() : LiteralSize(part, storage);
    for (const std::string& rest : ExpandBraces(std::string_view(part).substr(fixed))) {
      paths.push_back(part.substr(0, fixed) + rest);
    }
    kMaxBracePaths.Check("a number of paths", paths.size());
  }
  if (paths.size() == 1 && paths[0] == source) return std::nullopt;
  return paths;
} catch (const BadData& bad) {
  throw Error(bad.kind(), {source}, bad.what());
}

std::vector<NamedPath> ResolvePaths(const std::vector<std::string>& paths,
                                    const StorageOptions& storage) {
  std::map<std::string, std::vector<size_t>> by_folder;
  for (size_t i = 0; i < paths.size(); ++i) by_folder[FolderOf(paths[i])].push_back(i);

  std::vector<NamedPath> resolved(paths.size(), {NamedPath::kNothing});
  for (const auto& [folder, places] : by_folder) {
    const auto system = FileSystemFor(paths[places[0]], storage);
    const bool lists = IsUrl(folder) && !IsGlob(folder) && places.size() >= kNamesWorthListing;
    std::map<std::string, FileInfo> listed;
    if (lists) {
      for (FileInfo& entry : ListIfPresent(*system, folder)) listed[BaseName(entry.path)] = entry;
    }
    for (const size_t i : places) {
      CheckInterrupt();
      const std::string& path = paths[i];
      if (path.empty()) continue;
      // Listing a store that only serves files, as a web server does, shows nothing.
      if (listed.empty() || IsGlob(path) || ShardName::ParseSet(path)) {
        resolved[i] = ResolveToFiles(*system, path);
      } else if (const auto found = listed.find(BaseName(path)); found != listed.end()) {
        const bool is_folder = found->second.type == FileInfo::Type::kFolder;
        resolved[i] = is_folder ? NamedPath{NamedPath::kFolder}
                                : NamedPath{NamedPath::kFile, {found->second}};
      }
    }
  }
  return resolved;
}

}  // namespace recordmill
