#include "writer/names.h"

#include <cctype>

#include "base/fail.h"
#include "base/text.h"
#include "codecs/compression.h"
#include "formats/registry.h"
#include "io/output.h"
#include "recordmill/parts.h"

namespace recordmill {
namespace {

// The size of `path` without an ending such as ".gz".
size_t UnwrappedSize(const std::string& path) {
  if (Lowercase(path).ends_with(".tgz")) return path.size();  // It names the format too.
  return CompressionOfName(path) == Compression::kNone ? path.size() : path.rfind('.');
}

// Returns the last extension in lower case, ignoring an ending such as ".gz" or "-00000-of-00003".
std::string Extension(const std::string& path) {
  const std::string name = BaseName(path.substr(0, UnwrappedSize(path)));
  const size_t dot = name.rfind('.');
  if (dot == std::string::npos) return {};
  return Lowercase(name.substr(dot, name.find('-', dot) - dot));
}

// Returns the position in `path` at which a shard's number is inserted.
size_t StemSize(const std::string& path) {
  const size_t unwrapped = UnwrappedSize(path);
  const std::string extension = Extension(path);
  const bool word = extension.size() > 1 && std::islower(static_cast<unsigned char>(extension[1]));
  return word ? path.rfind('.', unwrapped - 1) : unwrapped;
}

}  // namespace

const Format& OutputFormat(const std::string& path, const std::string& name,
                           const std::string& fallback) {
  const std::string extension = Extension(path);
  const std::string& wanted = name.empty() && extension.empty() ? fallback : name;
  if (wanted.empty() && extension.empty()) return FormatOfEmptyFiles();
  std::vector<std::string> names;
  for (const Format* format : AllFormats()) {
    const FormatTraits& traits = format->traits();
    if (wanted.empty() ? std::ranges::count(traits.extensions, extension) > 0
                       : wanted == traits.name) {
      return *format;
    }
    if (traits.writable) names.push_back(traits.name);
  }
  if (!wanted.empty())
    WrongCall("no format '{}'; these can be written: {}", name, ListNames(names));
  WrongCall("the extension '{}' does not tell the format; name one of: {}", extension,
            ListNames(names));
}

std::string NumberedShard(const std::string& path, int64_t number) {
  return ShardPath(path, number, std::nullopt);
}

std::vector<std::string> ExistingShards(const std::string& path, const StorageOptions& storage) {
  RefuseFolderName(path);
  const auto store = FileSystemFor(path, storage);
  return store->Stat(FolderOf(path)) ? ListShards(*store, path) : std::vector<std::string>();
}

std::vector<std::string> ListShards(const FileSystem& store, const std::string& path) {
  std::vector<std::string> shards;
  for (const FileInfo& entry : store.List(FolderOf(path))) {
    if (IsShardName(path, BaseName(entry.path))) shards.push_back(entry.path);
  }
  std::ranges::sort(shards);
  return shards;
}

void WarnOfOtherShards(const std::string& path, const std::vector<std::string>& shards,
                       int64_t count) {
  const std::string own = fmt::format("-of-{:05}{}", count, path.substr(StemSize(path)));
  std::vector<std::string> others;
  for (const std::string& shard : shards) {
    if (!shard.ends_with(own)) others.push_back(BaseName(shard));
  }
  if (others.empty()) return;
  Warn(fmt::format(
      "{}: shards of an earlier set lie beside the new one, and a pattern would match both: {}",
      path, ListNames(others, 3)));
}

std::string ShardPath(const std::string& path, int64_t index, std::optional<int64_t> count) {
  RefuseFolderName(path);
  const size_t stem = StemSize(path);
  const size_t width = std::max<size_t>(5, std::to_string(count.value_or(0)).size());
  return fmt::format("{}-{:0{}}{}{}", path.substr(0, stem), index, width,
                     count ? fmt::format("-of-{:05}", *count) : "", path.substr(stem));
}

bool IsShardName(const std::string& path, const std::string& name) {
  const std::string own = BaseName(path);
  const size_t stem = StemSize(own);
  if (name.size() <= own.size() || !name.starts_with(own.substr(0, stem) + "-") ||
      !name.ends_with(own.substr(stem))) {
    return false;
  }
  std::string numbers = name.substr(stem + 1, name.size() - own.size() - 1);
  if (const size_t of = numbers.find("-of-"); of != std::string::npos) numbers.erase(of, 4);
  return numbers.size() >= 5 && numbers.find_first_not_of("0123456789") == std::string::npos;
}

}  // namespace recordmill
