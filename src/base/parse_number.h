#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace recordmill {

/// Returns nullopt unless the whole of `text` is one number that fits in a T.
template <typename T>
std::optional<T> ParseNumber(std::string_view text) {
  T number = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || stop != text.data() + text.size()) return std::nullopt;
  return number;
}

}  // namespace recordmill
