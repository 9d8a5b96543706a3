#include "payloads/json/text.h"

#include <algorithm>
#include <charconv>
#include <cstdint>

namespace recordmill::json {
namespace {

/// The UTF-16 unit that a `\uXXXX` at the front stands for, or 0.
uint32_t EscapedUnit(std::string_view text) {
  uint32_t unit = 0;
  if (text.size() < 6 || !text.starts_with("\\u")) return 0;
  return std::from_chars(&text[2], &text[2] + 4, unit, 16).ptr == &text[2] + 4 ? unit : 0;
}

}  // namespace

std::optional<size_t> ValueSize(std::string_view text) {
  uint64_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      // No string holds a line break, so a lost quote spoils no more than its line.
      ++at;
      while (at < text.size() && text[at] != '"' && text[at] != '\n')
        at += text[at] == '\\' ? 2 : 1;
      if (depth == 0 && at < text.size()) return at + 1;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (depth == 0 && (c == '}' || c == ']' || c == ',')) {
      return std::max<size_t>(at, 1);
    } else if ((c == '}' || c == ']') && --depth == 0) {
      return at + 1;
    }
  }
  return std::nullopt;
}

bool ReplaceLoneSurrogates(std::span<char> json) {
  const std::string_view text(json.data(), json.size());
  const auto is_high = [](uint32_t unit) { return unit >> 10 == 0xD800 >> 10; };
  const auto is_low = [](uint32_t unit) { return unit >> 10 == 0xDC00 >> 10; };
  bool replaced = false;
  for (size_t at = text.find('\\'); at != std::string_view::npos; at = text.find('\\', at + 2)) {
    const uint32_t unit = EscapedUnit(text.substr(at));
    if (is_high(unit) && is_low(EscapedUnit(text.substr(at + 6)))) {
      at += 6;
    } else if (is_high(unit) || is_low(unit)) {
      std::copy_n("fffd", 4, &json[at + 2]);
      replaced = true;
    }
  }
  return replaced;
}

}  // namespace recordmill::json
