#pragma once

// What can be told of JSON text without parsing it.

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace recordmill::json {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
inline constexpr std::string_view kSpace = " \t\r\n";

inline bool IsSpace(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

/// Removes a byte order mark and white space from the start. Files that were joined with `cat` have
/// such marks on later lines too.
inline std::string_view SkipLead(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  while (!text.empty() && IsSpace(text.front())) text.remove_prefix(1);
  return text;
}

inline std::string_view TrimEnd(std::string_view text) {
  while (!text.empty() && IsSpace(text.back())) text.remove_suffix(1);
  return text;
}

/// Returns the size of the value at the front of `text`, judging only by its brackets and quotes.
/// It is at least 1. Returns nullopt if the value does not end within `text`.
std::optional<size_t> ValueSize(std::string_view text);

/// Turns each escape of half a surrogate pair that lacks its other half into that of U+FFFD, which
/// has the same length. Returns whether there was any.
bool ReplaceLoneSurrogates(std::span<char> json);

}  // namespace recordmill::json
