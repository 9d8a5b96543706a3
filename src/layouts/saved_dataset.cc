#include "layouts/saved_dataset.h"

#include <map>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/text.h"
#include "io/missing_shards.h"
#include "io/paths.h"
#include "layouts/listing.h"
#include "layouts/splits.h"

namespace recordmill {
namespace {

using Json = nlohmann::json;
using Files = std::vector<FileInfo>;

bool IsArrowFile(const FileInfo& entry) { return entry.path.ends_with(".arrow"); }

class Finder {
 public:
  Finder(const FileSystem& system, const OpenOptions& options)
      : system_(system), options_(options) {}

  std::optional<Files> Find(const std::string& folder, const Files& entries) try {
    if (const Json dict = Parse(entries, kDictFile, true); dict.contains("splits")) {
      return OfDict(folder, dict["splits"].get<std::vector<std::string>>());
    }
    // Other programs use these names too.
    const bool has_arrow = std::ranges::any_of(entries, IsArrowFile);
    if (const Json state = Parse(entries, kStateFile, has_arrow); state.contains("_data_files")) {
      CheckOwnSplit(folder, state);
      return OfState(folder, entries, state);
    }
    if (!has_arrow) return std::nullopt;
    const Json info = Parse(entries, kInfoFile, false);
    if (!info.contains("splits") || !info["splits"].is_object()) return std::nullopt;
    return OfCache(folder, entries, info["splits"]);
  } catch (const Json::exception& error) {
    Fail(Kind::kCorrupt, {last_read_}, "it is not as `datasets` writes it: {:.300}", error.what());
  }

 private:
  /// Null if the file is absent. What is not JSON throws only if `strict`.
  Json Parse(const Files& entries, const char* name, bool strict) {
    const FileInfo* file = FindEntry(entries, name);
    if (file == nullptr) return nullptr;
    last_read_ = file->path;
    return Json::parse(ReadSideFile(system_, *file), nullptr, strict);
  }

  Files OfDict(const std::string& folder, const std::vector<std::string>& names) {
    Files files;
    for (const size_t split : ChooseSplits(names, options_.split, folder)) {
      const std::string inner = PathInside(folder, names[split], JoinPath(folder, kDictFile));
      const Files entries = ListIfPresent(system_, inner);
      const Json state = Parse(entries, kStateFile, true);
      if (state.is_null()) {
        Fail(Kind::kNotFound, {JoinPath(inner, kStateFile)}, "split '{}' needs this file",
             names[split]);
      }
      std::ranges::move(OfState(inner, entries, state), std::back_inserter(files));
    }
    return files;
  }

  /// The folder holds one split, and `split` must not seem to have chosen another.
  void CheckOwnSplit(std::string folder, const Json& state) const {
    if (options_.split.empty()) return;
    folder.erase(folder.find_last_not_of('/') + 1);
    std::string name = BaseName(folder);
    // `_split` is that of the download, which a later train_test_split() does not change.
    if (name != options_.split && !IsSplitKeyword(name)) {
      name = state.contains("_split") && state["_split"].is_string() ? state["_split"] : "train";
    }
    ChooseSplits({name}, options_.split, folder);
  }

  /// Later steps drop files of their own into the folder, so only this list tells the shards.
  Files OfState(const std::string& folder, const Files& entries, const Json& state) const {
    const std::string path = JoinPath(folder, kStateFile);
    if (state.contains("_indices_data_files") && !state["_indices_data_files"].empty()) {
      Fail(Kind::kUnsupported, {path},
           "it selects rows through _indices_data_files, as early versions of `datasets` did; "
           "load it there, call flatten_indices(), and save it again");
    }
    std::map<std::string, const FileInfo*> present;
    for (const FileInfo& entry : entries) present[BaseName(entry.path)] = &entry;
    Files files;
    std::vector<std::string> missing;
    for (const Json& listed : state.at("_data_files")) {
      const std::string name = listed.at("filename");
      if (const auto found = present.find(name); found != present.end()) {
        files.push_back(*found->second);
      } else {
        missing.push_back(name);
      }
    }
    if (missing.empty()) return files;
    const std::string cause = fmt::format("it lists {} that cannot be found: {}",
                                          Count(missing.size(), "shard"), ListNames(missing, 10));
    if (files.empty()) Fail(Kind::kNotFound, {path}, "{}", cause);
    ReportMissingShards(options_, path, cause);
    return files;
  }

  /// Files are named NAME-SPLIT.arrow or NAME-SPLIT-00000-of-00004.arrow.
  std::optional<Files> OfCache(const std::string& folder, const Files& entries,
                               const Json& listed) const {
    std::vector<Split> splits;
    for (const auto& item : listed.items()) {
      Split split{item.key()};
      std::ranges::copy_if(entries, std::back_inserter(split.files), [&](const FileInfo& entry) {
        const std::optional<ShardName> shard = ShardName::Parse(entry.path);
        return IsArrowFile(entry) && (shard ? shard->prefix.ends_with("-" + split.name + "-")
                                            : entry.path.ends_with("-" + split.name + ".arrow"));
      });
      if (!split.files.empty()) splits.push_back(std::move(split));
    }
    if (splits.empty()) return std::nullopt;
    Files files;
    for (const size_t split : ChooseSplits(NamesOf(splits), options_.split, folder)) {
      const std::string missing = MissingShards(splits[split].files);
      if (!missing.empty()) ReportMissingShards(options_, folder, missing);
      std::ranges::copy(splits[split].files, std::back_inserter(files));
    }
    return files;
  }

  const FileSystem& system_;
  const OpenOptions& options_;
  std::string last_read_;  // The side file that an error of JSON is about.
};

}  // namespace

std::optional<Layout> ReadSavedDataset(const Folder& folder, const OpenOptions& options) {
  const std::optional<Files> files =
      Finder(folder.system, options).Find(folder.path, folder.entries);
  if (!files) return std::nullopt;
  Layout layout;
  for (const FileInfo& info : *files) {
    layout.shards.emplace_back(info.path, folder.system.Open(info, options.mmap));
  }
  return layout;
}

}  // namespace recordmill
