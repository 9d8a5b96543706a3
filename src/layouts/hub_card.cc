#include "layouts/hub_card.h"

#include <yaml.h>

#include "base/fail.h"
#include "base/text.h"
#include "io/paths.h"
#include "layouts/listing.h"

namespace recordmill {
namespace {

/// The lines between the two lines of "---" that a card starts with, or "".
std::string HeadOf(const std::string& text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string::npos || text.compare(first, 3, "---") != 0) return "";
  const size_t begin = text.find_first_of("\r\n", first);
  const size_t end = std::min(text.find("\n---", begin), text.find("\r---", begin));
  return end == std::string::npos ? "" : text.substr(begin, end + 1 - begin);
}

}  // namespace

/// Holds libyaml's document. All calls throw BadData.
class HubCard::Parser {
 public:
  explicit Parser(const std::string& head) {
    yaml_parser_t parser;
    if (yaml_parser_initialize(&parser) == 0) throw std::bad_alloc();
    const std::unique_ptr<yaml_parser_t, void (*)(yaml_parser_t*)> guard(&parser,
                                                                         yaml_parser_delete);
    yaml_parser_set_input_string(&parser, AsBytes(head).data(), head.size());
    if (yaml_parser_load(&parser, &document_) == 0) {
      Corrupt("line {}: its head is not YAML: {}", parser.problem_mark.line + 1,
              parser.problem != nullptr ? parser.problem : "out of memory");
    }
  }
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  ~Parser() { yaml_document_delete(&document_); }

  std::vector<Config> Configs() {
    std::vector<Config> configs;
    for (const Node node : Items(Member(yaml_document_get_root_node(&document_), "configs"))) {
      // Old cards list only names, of configurations that a script made.
      if (node->type != YAML_MAPPING_NODE) continue;
      Config& config = configs.emplace_back();
      config.name = Text(Member(node, "config_name"), "default");
      config.is_default = Lowercase(Text(Member(node, "default"), "")) == "true";
      config.data_dir = Text(Member(node, "data_dir"), "");
      for (const Node entry : Items(Member(node, "data_files"))) AddPatterns(entry, config);
    }
    return configs;
  }

 private:
  using Node = const yaml_node_t*;  // Null where something is absent.

  Node At(int id) { return yaml_document_get_node(&document_, id); }

  static std::string Text(Node node, const std::string& fallback) {
    if (node == nullptr) return fallback;
    if (node->type != YAML_SCALAR_NODE)
      Corrupt("line {}: expected text", node->start_mark.line + 1);
    return std::string(AsText({node->data.scalar.value, node->data.scalar.length}));
  }

  Node Member(Node node, std::string_view key) {
    if (node == nullptr || node->type != YAML_MAPPING_NODE) return nullptr;
    for (const auto& pair :
         std::span(node->data.mapping.pairs.start, node->data.mapping.pairs.top)) {
      if (At(pair.key)->type == YAML_SCALAR_NODE && Text(At(pair.key), "") == key) {
        return At(pair.value);
      }
    }
    return nullptr;
  }

  /// One value counts as a list of one.
  std::vector<Node> Items(Node node) {
    if (node == nullptr) return {};
    if (node->type != YAML_SEQUENCE_NODE) return {node};
    std::vector<Node> items;
    for (const int id : std::span(node->data.sequence.items.start, node->data.sequence.items.top)) {
      items.push_back(At(id));
    }
    return items;
  }

  /// An entry is a pattern of the split "train", or has `split` and `path`.
  void AddPatterns(Node entry, Config& config) {
    const bool bare = entry->type == YAML_SCALAR_NODE;
    const Node path = bare ? entry : Member(entry, "path");
    if (path == nullptr) {
      Corrupt("line {}: an entry of data_files has no path", entry->start_mark.line + 1);
    }
    const std::string split = Text(Member(entry, "split"), "train");
    auto known =
        std::ranges::find_if(config.patterns, [&](auto& one) { return one.first == split; });
    if (known == config.patterns.end()) known = config.patterns.insert(known, {split, {}});
    for (const Node pattern : Items(path)) known->second.push_back(Text(pattern, ""));
  }

  yaml_document_t document_{};
};

std::optional<HubCard> HubCard::Read(const FileSystem& system, const std::string& folder,
                                     const std::vector<FileInfo>& entries) {
  const FileInfo* readme = FindEntry(entries, "README.md");
  if (readme == nullptr) return std::nullopt;
  const std::string head = HeadOf(ReadSideFile(system, *readme));
  if (head.find("configs") == std::string::npos) return std::nullopt;
  HubCard card;
  card.system_ = &system;
  card.folder_ = folder;
  card.path_ = readme->path;
  try {
    card.configs_ = Parser(head).Configs();
  } catch (const BadData& bad) {
    throw Error(bad.kind(), {readme->path}, bad.what());
  }
  return card.configs_.empty() ? std::nullopt : std::optional(std::move(card));
}

const HubCard::Config& HubCard::Choose(const std::string& name) const {
  auto found = configs_.end();
  if (name.empty() && configs_.size() == 1) return configs_[0];
  if (name.empty()) found = std::ranges::find(configs_, true, &Config::is_default);
  if (found == configs_.end()) {
    found = std::ranges::find(configs_, name.empty() ? "default" : name, &Config::name);
  }
  if (found != configs_.end()) return *found;
  std::vector<std::string> names;
  for (const Config& config : configs_) names.push_back(config.name);
  Fail(Kind::kInvalidArgument, {path_},
       "choose a configuration before the split, as in split='{}/train'; there are: {}", names[0],
       ListNames(names));
}

std::vector<Split> HubCard::SplitsOf(const std::string& name) const {
  const Config& config = Choose(name);
  const std::string base =
      config.data_dir.empty() ? folder_ : PathInside(folder_, config.data_dir, path_);
  if (config.patterns.empty()) {
    const std::vector<FileInfo> files = FilesBelow(*system_, ListIfPresent(*system_, base));
    std::vector<Split> splits = SplitsByName(files, base);
    if (splits.empty()) splits.push_back({"train", files, MissingShards(files)});
    return splits;
  }
  std::vector<Split> splits;
  for (const auto& [split_name, patterns] : config.patterns) {
    Split& split = splits.emplace_back(split_name);
    for (const std::string& pattern : patterns) {
      const std::vector<FileInfo> found = Glob(*system_, PathInside(base, pattern, path_));
      const std::string missing =
          found.empty() ? fmt::format("no file matches '{}' of split '{}'", pattern, split_name)
                        : MissingShards(found, BaseName(pattern));
      if (split.missing.empty()) split.missing = missing;
      split.files.insert(split.files.end(), found.begin(), found.end());
    }
  }
  return splits;
}

}  // namespace recordmill
