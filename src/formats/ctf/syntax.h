#pragma once

// What the framing, the survey and the parser of CNTK text agree on.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "recordmill/options.h"

namespace recordmill::ctf {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
inline constexpr char kDefaultPrefix = '|';
/// Starts a comment, if it follows the prefix.
inline constexpr char kCommentMark = '#';

enum class KeyStyle : uint8_t { kTell, kNumeric, kSymbolic };

struct Syntax {
  char prefix = kDefaultPrefix;
  bool strict = false;
  bool skip_ids = false;
  KeyStyle keys = KeyStyle::kTell;  ///< kTell means by content. It is never kTell if `strict`.
  std::string main_stream{};

  /// Throws kInvalidArgument.
  static Syntax From(const FormatOptions& options);
};

constexpr bool IsDigit(char c) { return static_cast<uint8_t>(c - '0') < 10; }
constexpr bool IsBlank(char c) { return c == ' ' || c == '\t'; }
/// Blanks, line ends, and the control characters that editors leave at those.
constexpr bool IsSpace(char c) { return c == ' ' || (c >= '\t' && c <= '\r') || c == '\x1A'; }
/// Whether a name or a key ends here, if it is not the prefix.
constexpr bool EndsWord(char c) { return static_cast<uint8_t>(c) <= ' '; }

/// The start of a line.
struct LineStart {
  std::string_view key{};  ///< Empty if there is none.
  size_t size = 0;         ///< The number of bytes up to the key's end.
  bool numeric = false;
  bool open =
      false;  ///< The text ended too early to tell. At the end of a file, this means no key.
};

LineStart ReadOtherLineStart(std::string_view text, const Syntax& syntax);

/// `text` may go on past the line.
inline LineStart ReadLineStart(std::string_view text, const Syntax& syntax) {
  size_t digits = 0;
  while (digits < text.size() && IsDigit(text[digits])) ++digits;
  if (digits > 0 && digits < text.size() && IsBlank(text[digits])) {
    return {text.substr(0, digits), digits, syntax.keys != KeyStyle::kSymbolic};
  }
  return ReadOtherLineStart(text, syntax);
}

/// Whether a line holds nothing but space and comments.
bool IsIdle(std::string_view line, char prefix);

/// How many lines have a field of that name.
uint64_t LinesNaming(std::string_view text, std::string_view name, char prefix);

/// How many bytes at the start of `text` are a space of Unicode other than ASCII's, or 0. Such a
/// space, the no-break one above all, looks like a blank but is part of a word.
size_t UnicodeSpaceSize(std::string_view text);

/// Whether such a space stands in a name or key where a blank was meant: at its start, at its end
/// or before a number.
bool HasFalseBlank(std::string_view word);

inline constexpr std::string_view kFalseBlankHint =
    "has a no-break or other Unicode space; replace it with a plain space";

/// Whether a file that starts with `head` is text in UTF-16 or UTF-32.
bool IsWideText(std::string_view head);

}  // namespace recordmill::ctf
