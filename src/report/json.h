#pragma once

// Writes the page's data as JSON text. It is mostly long lists of numbers, many of them rounded to
// keep the page small, so it is not built as a tree of the JSON library first.

#include <string>
#include <string_view>

namespace recordmill::report {

/// Writes a number with as many digits as it needs to be read back exactly. NaN and the infinities
/// are written as strings.
std::string JsonNumber(double value);
/// Writes a number with six digits, which is enough for one that is only drawn.
std::string RoughNumber(double value);

/// `items` as a list, each written by `write`.
template <typename Items, typename Write>
std::string JsonList(Items&& items, Write&& write) {
  std::string out = "[";
  for (auto&& item : items) {
    if (out.size() > 1) out += ',';
    out += write(item);
  }
  out += ']';
  return out;
}

class JsonObject {
 public:
  /// Adds a member whose value is JSON text already.
  JsonObject& Add(std::string_view key, std::string_view json);
  JsonObject& Text(std::string_view key, std::string_view text);
  JsonObject& Number(std::string_view key, double value) { return Add(key, JsonNumber(value)); }
  std::string Finish() {
    text_ += '}';
    return std::move(text_);
  }

 private:
  std::string text_ = "{";
};

}  // namespace recordmill::report
