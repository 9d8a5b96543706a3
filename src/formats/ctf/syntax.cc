#include "formats/ctf/syntax.h"

#include <algorithm>

#include "base/fail.h"
#include "contracts/format.h"

namespace recordmill::ctf {
namespace {

KeyStyle KeyOption(const FormatOptions& options, bool strict) {
  const std::string keys = TextOption(options, "keys", strict ? "numeric" : "");
  if (keys == "numeric") return KeyStyle::kNumeric;
  if (keys == "symbolic") return KeyStyle::kSymbolic;
  if (keys.empty() && !strict) return KeyStyle::kTell;
  WrongCall("option 'keys' must be 'numeric' or 'symbolic', not '{}'", keys);
}

char PrefixOption(const FormatOptions& options) {
  constexpr std::string_view kFree = "!\"$%&'()*,/;<=>?@[\\]^`{|}~";
  const std::string prefix = TextOption(options, "stream_prefix", {kDefaultPrefix});
  if (prefix.size() != 1 || kFree.find(prefix[0]) == kFree.npos) {
    WrongCall("option 'stream_prefix' must be one of the characters {}, not '{}'", kFree, prefix);
  }
  return prefix[0];
}

}  // namespace

Syntax Syntax::From(const FormatOptions& options) {
  const bool strict = BoolOption(options, "strict", false);
  return {PrefixOption(options), strict, BoolOption(options, "skip_sequence_ids", false),
          KeyOption(options, strict), TextOption(options, "main_stream", "")};
}

LineStart ReadOtherLineStart(std::string_view text, const Syntax& syntax) {
  // Files that were joined end to end each bring their mark along.
  if (!syntax.strict && kByteOrderMark.starts_with(text)) return {.open = true};
  const size_t begin = !syntax.strict && text.starts_with(kByteOrderMark) ? 3 : 0;
  const auto skip = [&](size_t at, auto&& belongs) {
    while (at < text.size() && belongs(text[at])) ++at;
    return at;
  };
  const size_t digits_end = skip(begin, IsDigit);
  const size_t end = syntax.keys == KeyStyle::kNumeric ? digits_end : skip(digits_end, [&](char c) {
    return !EndsWord(c) && (syntax.strict || c != syntax.prefix);
  });
  if (end == text.size()) return {.size = begin, .open = true};

  const bool numeric = end == digits_end && syntax.keys != KeyStyle::kSymbolic;
  if (syntax.keys == KeyStyle::kTell && !numeric) {
    // Unasked, a word is taken for a key only right before a field, and never a shell's comment.
    const size_t next = skip(end, IsBlank);
    if (next == text.size()) return {.size = begin, .open = true};
    if (text[next] != syntax.prefix || text[begin] == '#') return {.size = begin};
  }
  return {text.substr(begin, end - begin), end, numeric};
}

bool IsIdle(std::string_view line, char prefix) {
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  size_t at = std::ranges::find_if_not(line, IsSpace) - line.begin();
  for (; at < line.size(); at = line.find(prefix, at + 1)) {
    if (line[at] != prefix || !line.substr(at + 1).starts_with(kCommentMark)) return false;
  }
  return true;
}

uint64_t LinesNaming(std::string_view text, std::string_view name, char prefix) {
  uint64_t lines = 0;
  for (size_t at = text.find(prefix); at != text.npos; at = text.find(prefix, at)) {
    const size_t end = ++at + name.size();
    if (!text.substr(at).starts_with(name)) continue;
    if (end < text.size() && !EndsWord(text[end]) && text[end] != prefix) continue;
    ++lines;
    at = text.find('\n', end);
  }
  return lines;
}

size_t UnicodeSpaceSize(std::string_view text) {
  for (const std::string_view space : {"\u00A0", "\u202F", "\u205F", "\u2060", "\u3000"}) {
    if (text.starts_with(space)) return space.size();
  }
  const std::string_view first = text.substr(0, 3);
  return first >= "\u2000" && first <= "\u200B" ? first.size() : 0;
}

bool HasFalseBlank(std::string_view word) {
  for (size_t at = 0; at < word.size(); ++at) {
    if (static_cast<uint8_t>(word[at]) < 0xC2) continue;
    const size_t size = UnicodeSpaceSize(word.substr(at));
    const std::string_view rest = word.substr(at + size);
    if (size > 0 && (at == 0 || rest.empty() || rest.find_first_of("0123456789+-.") == 0)) {
      return true;
    }
  }
  return false;
}

bool IsWideText(std::string_view head) {
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF")) return true;
  if (head.starts_with(std::string_view("\0\0\xFE\xFF", 4))) return true;
  // Without a mark: every other byte of ASCII text is zero.
  const auto zero = [&](size_t at) { return head[at] == 0; };
  return head.size() >= 4 && zero(0) == zero(2) && zero(1) == zero(3) && zero(0) != zero(1);
}

}  // namespace recordmill::ctf
