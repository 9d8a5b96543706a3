#include "layouts/named_path.h"

#include "io/paths.h"

namespace recordmill {

NamedPath ResolvePath(const FileSystem& system, const std::string& path) {
  const std::optional<ShardName> set = ShardName::ParseSet(path);
  if (const std::optional<FileInfo> info = system.Stat(path)) {
    if (info->type == FileInfo::Type::kFolder) return {NamedPath::kFolder};
    return {NamedPath::kFile, {*info}};
  }
  if (set && !IsGlob(BaseName(path))) return {NamedPath::kShardSet, ListSet(system, *set)};
  return {IsGlob(path) ? NamedPath::kPattern : NamedPath::kNothing};
}

}  // namespace recordmill
