#include "source/class_names.h"

#include <arrow/util/key_value_metadata.h>

#include <nlohmann/json.hpp>

#include "base/limits.h"

namespace recordmill {
namespace {

using Json = nlohmann::json;
using Found = std::map<std::string, std::set<std::vector<std::string>>>;

void Collect(const Json& feature, const std::string& path, uint64_t depth_left, Found& found) {
  if (depth_left == 0) return;
  // Old versions wrote a list as a list of one feature.
  if (feature.is_array() && feature.size() == 1) Collect(feature[0], path, depth_left - 1, found);
  if (!feature.is_object()) return;
  const auto type = feature.find("_type");
  if (type == feature.end() || !type->is_string()) {
    for (const auto& member : feature.items()) {
      const std::string below = path.empty() ? member.key() : path + "/" + member.key();
      Collect(member.value(), below, depth_left - 1, found);
    }
  } else if (feature.contains("feature")) {
    Collect(feature["feature"], path, depth_left - 1, found);
  } else if (*type == "ClassLabel" && feature.contains("names")) {
    const Json& names = feature["names"];
    const auto is_text = [](const Json& name) { return name.is_string(); };
    if (names.is_array() && std::all_of(names.begin(), names.end(), is_text)) {
      found[path].insert(names.get<std::vector<std::string>>());
    }
  }
}

}  // namespace

void ClassNames::Add(const arrow::KeyValueMetadata* metadata) {
  const int place = metadata != nullptr ? metadata->FindKey("huggingface") : -1;
  if (place < 0 || metadata->value(place) == last_) return;
  last_ = metadata->value(place);
  const Json note = Json::parse(last_, nullptr, /*allow_exceptions=*/false);
  if (!note.contains("info") || !note["info"].contains("features")) return;
  Collect(note["info"]["features"], "", kMaxNesting.value(), found_);
}

std::map<std::string, std::vector<std::string>> ClassNames::Agreed() const {
  std::map<std::string, std::vector<std::string>> agreed;
  for (const auto& [column, lists] : found_) {
    if (lists.size() == 1) agreed[column] = *lists.begin();
  }
  return agreed;
}

}  // namespace recordmill
