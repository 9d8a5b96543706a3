#include "features/json_values.h"

#include <simdjson.h>

#include <nlohmann/json.hpp>

#include "base/interruptible.h"
#include "base/limits.h"

namespace recordmill {
namespace {

/// Rewrites what Python's json module accepts but a strict parser refuses. NaN and the infinities
/// become null, and each \u escape of a surrogate, which may be unpaired, becomes a character.
std::string Strict(std::string_view text, uint64_t deepest) {
  std::string strict;
  bool quoted = false;
  uint64_t depth = 0;
  const auto replace = [&](std::string_view word, std::string_view with) {
    if (!text.starts_with(word)) return false;
    text.remove_prefix(word.size());
    strict += with;
    return true;
  };
  while (!text.empty()) {
    const char c = text[0];
    if (quoted && c == '\\') {
      if (replace("\\ud", "\\u0") || replace("\\uD", "\\u0")) continue;
      if (replace("\\\\", "\\\\") || replace("\\\"", "\\\"")) continue;
    } else if (c == '"') {
      quoted = !quoted;
    } else if (!quoted) {
      if (replace("NaN", "null") || replace("Infinity", "null")) continue;
      if (replace("-Infinity", "null")) continue;
      if ((c == '[' || c == '{') && ++depth > deepest) kMaxNesting.Refuse("a nesting", depth);
      if ((c == ']' || c == '}') && depth > 0) --depth;
    }
    // The parser would take a NUL for the end.
    strict += c == '\0' ? '\1' : c;
    text.remove_prefix(1);
  }
  return strict;
}

void AppendValue(const arrow::ArrayData& column, int64_t row, uint64_t deepest, std::string& out) {
  if (column.type->id() == arrow::Type::NA || !column.IsValid(row)) {
    out += "null";
  } else if (column.type->num_fields() > 0) {
    out += '[';
    for (int64_t item = ListOffset(column, row); item < ListOffset(column, row + 1); ++item) {
      if (item > ListOffset(column, row)) out += ',';
      AppendValue(*column.child_data[0], item, deepest, out);
    }
    out += ']';
  } else {
    std::string_view text = AsText(BytesAt(column, row));
    while (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    RequireJson(text, deepest);
    out += text;
  }
}

}  // namespace

void RequireJson(std::string_view text, uint64_t deepest) {
  // Most text is strict JSON and shallow, and simdjson accepts that ten times faster. Long text is
  // left to the other parser, so that no thread keeps much memory.
  constexpr size_t kShallow = 32;
  thread_local simdjson::dom::parser quick(kMiB);
  if (quick.max_depth() != kShallow && quick.allocate(4 * kKiB, kShallow)) throw std::bad_alloc();
  if (deepest >= kShallow && !quick.parse(text.data(), text.size()).error()) return;
  // The other parser would pass over a byte order mark, which Python does not.
  if (text.starts_with('\xEF') || !nlohmann::json::accept(Strict(text, deepest))) {
    throw BadData(Kind::kSchema, fmt::format("the value is not JSON: '{}'", text.substr(0, 60)));
  }
}

ArrayPtr JoinJsonValues(const arrow::ArrayData& column) {
  const uint64_t deepest = kMaxNesting.value();
  BytesBuilder texts;
  Buffer present;
  std::string text;
  for (int64_t row = 0; row < column.length; ++row) {
    CheckInterruptAt(row);
    const bool valid = column.type->id() != arrow::Type::NA && column.IsValid(row);
    text.clear();
    try {
      if (valid) AppendValue(column, row, deepest, text);
    } catch (const BadData& bad) {
      throw BadRow(row, bad);
    }
    texts.Add(AsBytes(text));
    present.Push<uint8_t>(valid ? 1 : 0);
  }
  return WithPresence(texts.Finish(arrow::large_utf8()), present.bytes());
}

}  // namespace recordmill
