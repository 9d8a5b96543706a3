#pragma once

// Typed reads of protobuf's JSON style, in which defaults are left out and 64-bit integers are
// strings. Every call throws BadData.

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "base/fail.h"
#include "base/parse_number.h"

namespace recordmill::tfds_json {

/// Never copy one: that recurses as deeply as the file nests.
using Json = nlohmann::json;

inline Json Parse(std::string_view text) {
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    Corrupt("not valid JSON: {:.300}", error.what());
  }
}

/// Returns JSON null if the member is absent.
inline const Json& Member(const Json& node, const char* name) {
  static const Json absent;
  const auto found = node.find(name);
  return found == node.end() ? absent : *found;
}

inline std::string Text(const Json& node, const char* name, const std::string& fallback = {}) {
  const Json& member = Member(node, name);
  if (member.is_null()) return fallback;
  if (!member.is_string()) Corrupt("'{}' is not a string", name);
  return member.get_ref<const std::string&>().empty() ? fallback : member.get<std::string>();
}

inline bool Flag(const Json& node, const char* name) { return Member(node, name) == true; }

inline int64_t Integer(const Json& value, const char* what, int64_t fallback) {
  if (value.is_null()) return fallback;
  if (value.is_number_integer() || value.is_string()) {
    const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    if (const auto number = ParseNumber<int64_t>(text)) return *number;
  }
  Corrupt("'{}' holds something other than a whole number", what);
}

/// Returns JSON null, which iterates as an empty list, if the member is absent.
inline const Json& List(const Json& node, const char* name) {
  const Json& member = Member(node, name);
  if (!member.is_null() && !member.is_array()) Corrupt("'{}' is not a list", name);
  return member;
}

}  // namespace recordmill::tfds_json
