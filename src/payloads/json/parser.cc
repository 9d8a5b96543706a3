#include "payloads/json/parser.h"

#include <charconv>

#include "base/fail.h"
#include "payloads/json/text.h"

namespace recordmill::json {
namespace {

static_assert(kPadding >= simdjson::SIMDJSON_PADDING);

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool EndsWord(char c) { return c == ',' || c == '}' || c == ']' || IsSpace(c); }

std::string_view WordAt(const char* start) {
  const char* end = start;
  while (!EndsWord(*end)) ++end;
  return {start, end};
}

[[noreturn]] void RefuseWord(const char* start) {
  const std::string_view word = WordAt(start);
  if (word.empty()) Corrupt("this is not valid JSON: a value is missing before '{}'", *start);
  const bool python = word == "None" || word == "True" || word == "False" || word[0] == '\'';
  Corrupt("this is not valid JSON: {} is no value{}", word.substr(0, 40),
          python ? "; write lines with json.dumps(), not str()" : "");
}

uint16_t JudgeInteger(std::string_view digits, bool negative) {
  constexpr uint64_t kExactInDouble = uint64_t{1} << 53;
  uint16_t seen = Shape::kInteger | (negative ? Shape::kNegative : 0);
  if (digits.size() < 16) return seen;
  uint64_t size = 0;
  const bool fits = std::from_chars(digits.begin(), digits.end(), size).ec == std::errc();
  if (!fits || (negative && size > uint64_t{1} << 63)) return seen | Shape::kPastUint64;
  if (size > kExactInDouble) seen |= Shape::kPastDouble;
  if (!negative && size > INT64_MAX) seen |= Shape::kPastInt64;
  return seen;
}

/// Says what a line is that does not start as an object.
[[noreturn]] void RefuseOtherLine(std::string_view line) {
  const std::string_view start = line.substr(0, 40);
  if (line.starts_with('[') || line.starts_with('"')) {
    Corrupt(R"(each record must be one JSON object, such as {{"text": ...}}, but this starts: {})",
            start);
  }
  Corrupt("this is not a JSON object: {}", start);
}

}  // namespace

void RefuseJson(simdjson::error_code code) {
  switch (code) {
    case simdjson::MEMALLOC:
      Fail(Kind::kLimit, {}, "out of memory");
    case simdjson::UTF8_ERROR:
      Corrupt("the text is not UTF-8; save the file as UTF-8");
    case simdjson::UNCLOSED_STRING:
      Corrupt("this is not valid JSON: a string has no closing quote on its line");
    case simdjson::UNESCAPED_CHARS:
      Corrupt("this is not valid JSON: a string holds a tab or another control character");
    case simdjson::STRING_ERROR:
      Corrupt("this is not valid JSON: a string has a wrong escape after a backslash");
    case simdjson::INCOMPLETE_ARRAY_OR_OBJECT:
      Corrupt(
          "this is not valid JSON: the object's closing brace is not the line's last character");
    case simdjson::INCORRECT_TYPE:
    case simdjson::NUMBER_ERROR:
      Corrupt("a value is not of the type that the index has for it");
    default:
      Corrupt(
          "this is not valid JSON: a comma, colon, bracket or double quote is missing or astray");
  }
}

uint16_t JudgeWord(const char* start) {
  const char* at = start + (*start == '-' ? 1 : 0);
  const auto digits = [&] {
    const char* const first = at;
    while (IsDigit(*at)) ++at;
    return std::string_view(first, at);
  };
  const std::string_view whole = digits();
  if (whole.empty()) {
    const std::string_view word = WordAt(start);
    if (word == "null") return Shape::kNull;
    if (word == "true" || word == "false") return Shape::kBool;
    if (word == "NaN" || word == "Infinity" || word == "-Infinity") return Shape::kFloat;
    RefuseWord(start);
  }
  if (whole.size() > 1 && whole[0] == '0') RefuseWord(start);
  if (EndsWord(*at)) return JudgeInteger(whole, *start == '-');
  if (*at == '.') {
    ++at;
    if (digits().empty()) RefuseWord(start);
  }
  if (*at == 'e' || *at == 'E') {
    at += at[1] == '+' || at[1] == '-' ? 2 : 1;
    if (digits().empty()) RefuseWord(start);
  }
  if (!EndsWord(*at)) RefuseWord(start);
  return Shape::kFloat;
}

std::string_view TextOf(Value& value) {
  const char first = *StartOf(value);
  if (first == '{') return TrimEnd(Take(Take(value.get_object()).raw_json()));
  if (first == '[') return TrimEnd(Take(Take(value.get_array()).raw_json()));
  return first == '"' ? TrimEnd(value.raw_json_token()) : WordAt(StartOf(value));
}

Object Parser::Open(Bytes line) {
  const std::string_view text = AsText(line);
  if (!text.starts_with('{')) RefuseOtherLine(text);
  if (text == "{") {
    Corrupt(
        "an object runs over several lines here, but JSON Lines has one on each; `jq -c .` "
        "rewrites it so, and `jq -c '.KEY[]'` takes the records out of a list in it");
  }
  if (line.size() > parser_.capacity()) {
    const size_t capacity = std::min(2 * line.size() + 16 * kKiB, simdjson::SIMDJSON_MAXSIZE_BYTES);
    if (const auto code = parser_.allocate(capacity)) RefuseJson(code);
  }
  line_end_ = text.end();
  document_ = Take(parser_.iterate(line.data(), line.size(), line.size() + kPadding));
  return Take(document_.get_object());
}

Object Parser::Reopen() {
  document_.rewind();
  return Take(document_.get_object());
}

void Parser::RequireEnd() {
  const char* rest = nullptr;
  if (document_.current_location().get(rest) != simdjson::SUCCESS) return;
  Corrupt("more follows the object on this line{}",
          rest[-1] == '\r' ? "; lines must end in LF or CRLF, not in CR alone" : "");
}

}  // namespace recordmill::json
