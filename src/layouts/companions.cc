#include "layouts/companions.h"

#include <set>

#include "base/threads.h"
#include "formats/registry.h"

namespace recordmill {
namespace {

struct Claim {
  const Format* format = nullptr;
  std::string data_file;
};

/// With no format, the path stands for itself.
Claim ClaimOn(const std::string& path, const OpenOptions& options) {
  for (const Format* format : AllFormats()) {
    if (!options.format.empty() && options.format != format->traits().name) continue;
    if (auto data_file = format->DataFileOf(path, options)) return {format, *std::move(data_file)};
  }
  return {nullptr, path};
}

/// Spares the look-ups, which in a bucket are requests, for a file that is not named as companions
/// are: like a side file, or like a compressed list.
std::string DataFileOf(const std::string& path, const OpenOptions& options) {
  const auto names_it = [&](const Format* format) { return IsSideFileOf(*format, path); };
  const bool likely = path.ends_with(".gz") || std::ranges::any_of(AllFormats(), names_it);
  return likely ? ClaimOn(path, options).data_file : path;
}

}  // namespace

void FindCompanions(std::span<Shard> shards, const Format& format, const StorageOptions& storage) {
  if (format.traits().companions.empty() || shards.empty()) return;
  const bool remote = shards[0].file != nullptr && shards[0].file->remote();
  ParallelFor(shards.size(), ThreadsForReading(remote), [&](size_t i) {
    Shard& shard = shards[i];
    if (shard.file == nullptr) return;
    for (const CompanionKind* kind : format.traits().companions) {
      auto file = OpenIfPresent(kind->path_for(shard.path), storage);
      if (file != nullptr) shard.companions.push_back({kind, std::move(file)});
    }
  });
}

const Format* FormatByCompanions(const std::string& path, const OpenOptions& options) {
  return ClaimOn(path, options).format;
}

std::vector<std::string> WithDataFiles(const std::vector<std::string>& sources,
                                       const OpenOptions& options) {
  std::set<std::string> named(sources.begin(), sources.end());
  std::vector<std::string> files;
  for (const std::string& source : sources) {
    std::string file = DataFileOf(source, options);
    if (file == source || named.insert(file).second) files.push_back(std::move(file));
  }
  return files;
}

std::optional<std::string> DataFileOfPrefix(const std::string& prefix, const OpenOptions& options) {
  for (const Format* format : AllFormats()) {
    for (const std::string& ending : format->traits().side_files) {
      const std::string companion = prefix + ending;
      if (std::string file = DataFileOf(companion, options); file != companion) return file;
    }
  }
  return std::nullopt;
}

void DropCompanions(std::vector<FileInfo>& files, const OpenOptions& options) {
  std::erase_if(files, [&](const FileInfo& f) { return DataFileOf(f.path, options) != f.path; });
}

std::string AdviceOn(const std::string& path, std::string_view head) {
  std::string all;
  for (const Format* format : AllFormats()) {
    const std::string advice = format->AdviceOn(path, AsBytes(head));
    if (!advice.empty()) all += "; " + advice;
  }
  return all;
}

}  // namespace recordmill
