#include "layouts/leftovers.h"

#include <algorithm>

#include "base/text.h"
#include "formats/registry.h"
#include "io/paths.h"

namespace recordmill {
namespace {

/// From the last dot on; "" if there is none.
std::string EndingOf(const std::string& name) {
  return name.substr(std::min(name.rfind('.'), name.size()));
}

bool IsFormatEnding(const std::string& ending) {
  return std::ranges::any_of(AllFormats(), [&](const Format* format) {
    return std::ranges::count(format->traits().extensions, ending) > 0;
  });
}

/// Whether a shard's own name may go on like this after its format's extension.
bool ContinuesShardName(const std::string& ending) {
  static constexpr std::string_view kCodecs[] = {".br",   ".brotli", ".deflate", ".gz",
                                                 ".gzip", ".lz4",    ".snappy",  ".z",
                                                 ".zlib", ".zst",    ".zstd",    ".zz"};
  return std::ranges::count(kCodecs, Lowercase(ending)) > 0 || IsFormatEnding(ending) ||
         ending.find_first_not_of(".0123456789") == std::string::npos ||
         ShardName::Parse(ending).has_value();
}

bool IsHiddenByUnderscore(const std::string& name) {
  if (!name.starts_with('_')) return false;
  const Format* format = FormatByExtension(name);
  return format != nullptr ? format->traits().hides_underscored : !ShardName::Parse(name);
}

}  // namespace

bool IsCachedStep(const std::string& name) {
  constexpr std::string_view kLead = "cache-";
  constexpr size_t kHashDigits = 16;
  return name.starts_with(kLead) && name.ends_with(".arrow") &&
         name.find_first_not_of("0123456789abcdef", kLead.size()) >= kLead.size() + kHashDigits;
}

bool HasLeftoverEnding(std::string_view name) {
  static constexpr std::string_view kEndings[] = {
      // Unfinished.
      ".tmp", ".temp", ".partial", ".incomplete", ".inprogress", ".crdownload", ".download",
      ".gstmp", "._copying_", ".lock", ".swp", "#", "_$folder$",
      // Backups.
      "~", ".bak", ".backup", ".old", ".orig",
      // Checksums.
      ".md5", ".sha1", ".sha256", ".sha512", ".md5sum", ".sha256sum", "md5sums", "sha256sums"};
  const std::string lower = Lowercase(std::string(name));
  return std::ranges::any_of(kEndings, [&](auto ending) { return lower.ends_with(ending); });
}

std::set<std::string> DropLeftovers(std::vector<FileInfo>& files, bool keep_some) {
  std::set<std::string> paths;
  std::set<std::string> endings;
  std::set<std::string> filled_patterns;
  for (const FileInfo& file : files) {
    paths.insert(file.path);
    endings.insert(EndingOf(BaseName(file.path)));
    if (file.size > 0) filled_patterns.insert(NamePattern(file.path));
  }
  const auto is_leftover = [&](const FileInfo& file) {
    const std::string name = BaseName(file.path);
    const bool named_as_shard = FormatByExtension(name) != nullptr || ShardName::Parse(name);
    const bool marker =
        file.size == 0 && !named_as_shard && !filled_patterns.contains(NamePattern(name));
    // Other shards are numbered as "train.part", so this ending needs a format's before it.
    const bool unfinished = name.ends_with(".part") && named_as_shard;
    return marker || unfinished || HasLeftoverEnding(name) || IsHiddenByUnderscore(name) ||
           IsCachedStep(name);
  };
  const auto is_variant = [&](const FileInfo& file) {
    const std::string ending = EndingOf(BaseName(file.path));
    if (ending.empty() || ContinuesShardName(ending)) return false;
    const std::string stem = file.path.substr(0, file.path.size() - ending.size());
    const std::string extension = EndingOf(BaseName(stem));
    return (paths.contains(stem) && FormatByExtension(stem) != nullptr) ||
           (IsFormatEnding(extension) && endings.contains(extension));
  };

  if (keep_some && std::ranges::all_of(files, is_leftover)) {
    std::erase_if(files, [](const FileInfo& file) {
      return BaseName(file.path).starts_with('_') && FormatByExtension(file.path) == nullptr;
    });
    return {};
  }
  std::erase_if(files, is_leftover);
  std::set<std::string> variants;
  for (const FileInfo& file : files) {
    if (is_variant(file)) variants.insert(file.path);
  }
  std::erase_if(files, [&](const FileInfo& file) { return variants.contains(file.path); });
  return variants;
}

std::string NamePattern(const std::string& path) {
  std::string name = BaseName(path);
  std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
  return name;
}

}  // namespace recordmill
