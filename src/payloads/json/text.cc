#include "payloads/json/text.h"

#include <charconv>

namespace recordmill::json {
namespace {

/// Whether `text` starts with `{"key":` or `{}`.
bool StartsObject(std::string_view text) {
  if (!text.starts_with('{')) return false;
  text = SkipLead(text.substr(1));
  if (!text.starts_with('"')) return text.starts_with('}');
  const std::optional<size_t> key = ValueSize(text);
  return key && SkipLead(text.substr(*key)).starts_with(':');
}

/// Whether the text is an opening brace on a line of its own, as in an indented document.
bool OpensDocument(std::string_view text) {
  return TrimEnd(text.substr(0, text.find('\n'))) == "{";
}

Match DetectNarrow(std::string_view text, bool whole) {
  text = SkipLead(text);
  if (text.starts_with('[')) {
    const std::string_view inside = SkipLead(text.substr(1));
    if (StartsObject(inside) || (whole && TrimEnd(inside) == "]")) return Match::kYes;
  }
  if (StartsObject(text)) return OpensDocument(text) ? Match::kDamaged : Match::kYes;
  // A few lines of something else, such as a title, are worth a message about that line.
  constexpr int kMostOtherLines = 8;
  for (int line = 0; line < kMostOtherLines; ++line) {
    const size_t end = text.find('\n');
    if (end == std::string_view::npos || text.find('\0') < end) break;
    text.remove_prefix(end + 1);
    if (StartsObject(text)) return Match::kDamaged;
  }
  return Match::kNo;
}

/// The UTF-16 unit that a `\uXXXX` at the front stands for, or 0.
uint32_t EscapedUnit(std::string_view text) {
  uint32_t unit = 0;
  if (text.size() < 6 || !text.starts_with("\\u")) return 0;
  return std::from_chars(&text[2], &text[2] + 4, unit, 16).ptr == &text[2] + 4 ? unit : 0;
}

}  // namespace

bool IsWideText(std::string_view head) {
  using namespace std::string_view_literals;
  constexpr std::string_view kStarts[] = {"\xFF\xFE"sv, "\xFE\xFF"sv, "\0\0\xFE\xFF"sv, "{\0\"\0"sv,
                                          "\0{\0\""sv,  "[\0{\0"sv,   "\0[\0{"sv};
  return std::ranges::any_of(kStarts,
                             [&](std::string_view mark) { return head.starts_with(mark); });
}

Match DetectJson(std::string_view head, bool whole) {
  if (!IsWideText(head)) return DetectNarrow(head, whole);
  std::string ascii(head);
  std::erase_if(ascii, [](char c) { return c == 0 || (c & 0x80) != 0; });
  return std::min(DetectNarrow(ascii, whole), Match::kDamaged);
}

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
