#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace recordmill {

/// Returns `value` as compact JSON text. Names that come from a file need not be UTF-8, so bytes
/// that are not become U+FFFD.
inline std::string DumpJson(const nlohmann::ordered_json& value) {
  return value.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace recordmill
