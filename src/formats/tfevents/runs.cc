#include "formats/tfevents/runs.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/wire.h"
#include "formats/registry.h"
#include "formats/tfevents/event.h"
#include "formats/tfrecord/framing.h"
#include "io/paths.h"

namespace recordmill::tfevents {
namespace {

using Type = FileInfo::Type;

/// Whether a file holds no summary, as when a job opened a log and wrote nothing to it.
bool IsBlankLog(const Shard& shard) {
  constexpr uint64_t kMostBytes = 64 * kKiB;
  if (shard.file->size() > kMostBytes) return false;
  const std::string text = ReadHead(*shard.file, kMostBytes);
  const Buffer content = Buffer::CopyOf(AsBytes(text));
  try {
    for (ByteReader in(content.bytes()); !in.done();) {
      const auto size = Load<uint64_t>(in.Take(TfRecordFraming::kHeaderSize).data());
      Event event;
      event.Parse(in.Take(size));
      if (!event.values.empty()) return false;
      in.Take(TfRecordFraming::kFooterSize);
    }
  } catch (const BadData&) {
    return false;
  }
  return true;
}

class RunFinder {
 public:
  RunFinder(const std::string& folder, const OpenOptions& options)
      : system_(FileSystemFor(folder, options.storage)),
        mmap_(options.mmap),
        root_(system_->Canonical(folder)),
        visited_{root_} {}

  void AddFiles(const std::vector<FileInfo>& entries) {
    for (const FileInfo& entry : entries) {
      if (IsEventFile(entry)) shards.push_back({entry.path, system_->Open(entry, mmap_)});
    }
  }

  /// Links go last, so that a run has its own name rather than that of a link to it.
  void AddTree(const std::vector<FileInfo>& entries) {
    AddFolders(entries, root_);
    for (size_t i = 0; i < links_.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows.
      const auto [path, real] = links_[i];
      AddFolder(path, real);
    }
  }

  /// The format of the record files that lie beside the event files, or null.
  const Format* OtherFormat(std::vector<FileInfo> entries) const {
    std::erase_if(entries, [](const FileInfo& e) {
      return BaseName(e.path).find("tfevents") != std::string::npos;
    });
    return FormatAmong(*system_, entries);
  }

  std::vector<Shard> shards;
  std::vector<std::string> unlisted;

 private:
  void AddFolders(const std::vector<FileInfo>& entries, const std::string& real_folder) {
    for (const FileInfo& entry : entries) {
      if (entry.type != Type::kFolder || BaseName(entry.path).starts_with('.')) continue;
      const std::string real = system_->Canonical(entry.path);
      if (real == JoinPath(real_folder, BaseName(entry.path))) {
        AddFolder(entry.path, real);
      } else {
        links_.emplace_back(entry.path, real);
      }
    }
  }

  void AddFolder(const std::string& path, const std::string& real) {
    CheckInterrupt();
    if (!visited_.insert(real).second) return;
    std::vector<FileInfo> entries;
    try {
      entries = system_->List(path);
    } catch (const Error& error) {
      unlisted.emplace_back(error.what());
    }
    SortNaturally(entries);
    AddFiles(entries);
    AddFolders(entries, real);
  }

  bool IsEventFile(const FileInfo& entry) const {
    const std::string name = BaseName(entry.path);
    if (entry.type != Type::kFile || name.find("tfevents") == std::string::npos ||
        name.starts_with('.') || name.ends_with(".profile-empty") || name.ends_with(".rmindex")) {
      return false;
    }
    if (name.starts_with("events.out.tfevents.")) return true;
    // Any other name could be that of a script or an export.
    const std::string head = ReadHead(*system_->Open(entry, false), TfRecordFraming::kHeaderSize);
    return TfRecordFraming::StartsWithHeader(AsBytes(head));
  }

  std::shared_ptr<const FileSystem> system_;
  bool mmap_;
  std::string root_;
  std::set<std::string> visited_;
  std::vector<std::pair<std::string, std::string>> links_;
};

}  // namespace

std::optional<Layout> FindRuns(const Folder& folder, const OpenOptions& options) {
  const std::vector<FileInfo>& entries = folder.entries;
  RunFinder finder(folder.path, options);
  finder.AddFiles(entries);
  const bool folders = std::ranges::count(entries, Type::kFolder, &FileInfo::type) > 0;
  if (!folders && finder.shards.empty()) return std::nullopt;
  const Format* const other = options.format.empty() ? finder.OtherFormat(entries) : nullptr;
  if (other != nullptr && finder.shards.empty()) return std::nullopt;
  finder.AddTree(entries);
  if (other != nullptr && std::ranges::all_of(finder.shards, IsBlankLog)) return std::nullopt;
  if (finder.shards.empty()) return std::nullopt;
  for (const std::string& failure : finder.unlisted) Warn("left out " + failure);
  if (other != nullptr) {
    Warn(fmt::format(
        "{0}: read as event files; left out those of the format {1}, which format=\"{1}\" reads",
        folder.path, other->traits().name));
  }
  return Layout{.shards = std::move(finder.shards)};
}

}  // namespace recordmill::tfevents
