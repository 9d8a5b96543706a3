#pragma once

// simdjson's on-demand parser finds the tokens and unescapes the strings. Numbers and words are
// judged here, since real files hold NaN and integers of any size, which it refuses.

#include <simdjson.h>

#include <string_view>

#include "base/buffer.h"
#include "payloads/json/shape.h"

namespace recordmill::json {

using Value = simdjson::ondemand::value;
using Object = simdjson::ondemand::object;

/// Throws the BadData for an error of simdjson's.
[[noreturn]] void RefuseJson(simdjson::error_code code);

template <typename T>
[[gnu::always_inline]] inline T Take(simdjson::simdjson_result<T>&& result) {
  T value;
  if (const auto code = std::move(result).get(value)) RefuseJson(code);
  return value;
}

/// Returns where a value starts. Its first byte tells a string, a list and an object from the rest.
inline const char* StartOf(Value& value) { return value.raw_json_token().data(); }

/// Returns the Shape::Seen flags of the number or word at `start`, in a line that ends in a brace.
/// Throws BadData if it is neither.
uint16_t JudgeWord(const char* start);

/// Returns a value's text as it was written, and moves past the value.
std::string_view TextOf(Value& value);

/// Parses one line after another. All calls throw BadData. One thread at a time.
class Parser {
 public:
  /// kPadding readable bytes follow `line`, which outlives the result. The line is checked only as
  /// far as it is visited.
  Object Open(Bytes line);
  /// Opens the same line again, from its start.
  Object Reopen();
  /// After the object has been visited: throws if more follows it.
  void RequireEnd();

  /// Calls visit(key, value) for each member. The key lasts until the next call on this parser.
  template <typename Visit>
  void ForEachMember(Object object, Visit&& visit) {
    for (auto member : object) {
      simdjson::ondemand::field field = Take(std::move(member));
      scratch_.Resize(0);
      AppendText(field.key(), scratch_);
      visit(AsText(scratch_.bytes()), field.value());
    }
  }

  template <typename Visit>
  static void ForEachItem(Value& list, Visit&& visit) {
    simdjson::ondemand::array items = Take(list.get_array());
    for (auto item : items) {
      // NOLINTNEXTLINE(performance-move-const-arg): simdjson unwraps only an rvalue.
      Value value = Take(std::move(item));
      visit(value);
    }
  }

  /// Appends a string without its quotes and escapes.
  void AppendText(simdjson::ondemand::raw_json_string text, Buffer& out) {
    // Unescaping never lengthens a string, and writes less than kPadding past its end.
    uint8_t* end = out.Room(line_end_ - text.raw());
    out.Advance(Take(parser_.unescape(text, end)).size());
  }

  void CheckText(Value& value) {
    scratch_.Resize(0);
    AppendText(Take(value.get_raw_json_string()), scratch_);
  }

 private:
  simdjson::ondemand::parser parser_;
  simdjson::ondemand::document document_;
  const char* line_end_ = nullptr;
  Buffer scratch_;
};

}  // namespace recordmill::json
