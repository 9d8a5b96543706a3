#include "formats/jsonl/detect.h"

#include <algorithm>

#include "payloads/json/text.h"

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

}  // namespace recordmill::json
