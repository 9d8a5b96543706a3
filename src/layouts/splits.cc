#include "layouts/splits.h"

#include <map>
#include <numeric>
#include <sstream>

#include "base/fail.h"
#include "io/paths.h"
#include "layouts/listing.h"

namespace recordmill {
namespace {

constexpr std::string_view kUsualSplits[] = {"train", "validation", "test"};
constexpr std::pair<std::string_view, std::string_view> kKeywords[] = {
    {"train", "train"},      {"training", "train"}, {"validation", "validation"},
    {"valid", "validation"}, {"dev", "validation"}, {"val", "validation"},
    {"test", "test"},        {"testing", "test"},   {"eval", "test"},
    {"evaluation", "test"}};

/// Whether a word of `text` stands for this split. The Hub does not end words at "=", but a folder
/// `split=train` can mean nothing else.
bool Mentions(std::string_view text, std::string_view split) {
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("-._ /=0123456789"), text.size());
    if (std::ranges::count(kKeywords, std::pair(text.substr(0, end), split)) > 0) return true;
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return false;
}

/// The SPLIT of `SPLIT-00000-of-00004.EXT`, or "".
std::string ShardedSplit(const std::string& path) {
  const std::optional<ShardName> shard = ShardName::Parse(BaseName(path));
  if (!shard || shard->width != 5 || shard->suffix.find('.') == std::string::npos) return "";
  if (shard->prefix.find('-') != shard->prefix.size() - 1) return "";
  return shard->prefix.substr(0, shard->prefix.size() - 1);
}

std::vector<Split> ShardedSplits(const std::vector<FileInfo>& files, const std::string& base) {
  // In a repository they lie in data/. That folder, or a configuration's, may be opened too.
  for (const std::string folder : {"data", ""}) {
    std::map<std::string, std::vector<FileInfo>> by_name;
    for (const FileInfo& file : files) {
      const std::string name = ShardedSplit(file.path);
      if (name.empty() || FolderOf(RelativePath(file.path, base)) != folder) continue;
      by_name[name].push_back(file);
    }
    const auto is_split = [](const auto& entry) {
      const auto mentioned = [&](std::string_view split) { return Mentions(entry.first, split); };
      return std::ranges::any_of(kUsualSplits, mentioned) ||
             BaseName(FolderOf(entry.second[0].path)) == "data";
    };
    if (std::ranges::none_of(by_name, is_split)) continue;
    std::vector<Split> splits;
    for (const std::string_view usual : kUsualSplits) {
      if (auto found = by_name.extract(std::string(usual))) {
        splits.push_back({found.key(), std::move(found.mapped())});
      }
    }
    for (auto& [name, own] : by_name) splits.push_back({name, std::move(own)});
    return splits;
  }
  return {};
}

std::vector<Split> KeywordSplits(const std::vector<FileInfo>& files, const std::string& base,
                                 std::string (*part)(const std::string&)) {
  std::vector<Split> splits;
  for (const std::string_view name : kUsualSplits) {
    Split split{std::string(name)};
    std::ranges::copy_if(files, std::back_inserter(split.files), [&](const FileInfo& file) {
      return Mentions(part(RelativePath(file.path, base)), name);
    });
    if (!split.files.empty()) splits.push_back(std::move(split));
  }
  return splits;
}

}  // namespace

std::vector<std::string> NamesOf(const std::vector<Split>& splits) {
  std::vector<std::string> names;
  for (const Split& split : splits) names.push_back(split.name);
  return names;
}

std::vector<Split> SplitsByName(const std::vector<FileInfo>& files, const std::string& base) {
  std::vector<Split> splits = ShardedSplits(files, base);
  if (splits.empty()) splits = KeywordSplits(files, base, FolderOf);
  if (splits.empty()) splits = KeywordSplits(files, base, BaseName);
  for (Split& split : splits) split.missing = MissingShards(split.files);
  return splits;
}

bool IsSplitKeyword(std::string_view name) {
  return std::ranges::any_of(kKeywords, [&](const auto& keyword) { return keyword.first == name; });
}

std::string_view UsualSplitName(std::string_view name) {
  for (const auto& [keyword, split] : kKeywords) {
    if (keyword == name) return split;
  }
  return name;
}

std::vector<size_t> ChooseSplits(const std::vector<std::string>& names, const std::string& wanted,
                                 const std::string& source) {
  if (wanted.empty() && names.size() != 1) {
    Fail(Kind::kInvalidArgument, {source}, "choose one of its splits with `split`: {}",
         ListNames(names));
  }
  std::vector<size_t> chosen;
  if (wanted.empty() || (wanted == "all" && std::ranges::count(names, wanted) == 0)) {
    chosen.resize(names.size());
    std::iota(chosen.begin(), chosen.end(), 0);
    return chosen;
  }
  std::istringstream parts(wanted);
  for (std::string part; std::getline(parts >> std::ws, part, '+');) {
    part.erase(part.find_last_not_of(' ') + 1);
    if (part.find('[') != std::string::npos) {
      Fail(Kind::kInvalidArgument, {source},
           "only TFDS splits take slices; pass split='{}', and slice the data set, as in ds[:1000]",
           part.substr(0, part.find('[')));
    }
    const auto found = std::ranges::find(names, part);
    if (found == names.end()) {
      Fail(Kind::kInvalidArgument, {source}, "there is no split '{}'; the splits are: {}", part,
           ListNames(names));
    }
    chosen.push_back(found - names.begin());
  }
  if (chosen.empty()) WrongCall("split='{}' names no split", wanted);
  return chosen;
}

}  // namespace recordmill
