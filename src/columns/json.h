#pragma once

#include <string>
#include <string_view>

#include "columns/types.h"

namespace recordmill {

/// A JSON string, in ASCII where a terminal might act on a character. Bytes that are not UTF-8
/// become U+FFFD.
std::string JsonText(std::string_view text);

/// Appends one value as JSON, whatever it holds. Bytes are a string if they are UTF-8, and else
/// {"base64": ...}. NaN and the infinities are the strings "NaN", "Infinity" and "-Infinity".
void AppendJson(const arrow::ArrayData& column, int64_t row, std::string& out);

/// The same as JSON Lines files have it: NaN and the infinities are bare words, as Python writes
/// them, text is escaped only where JSON demands it, and a map with text for keys is an object.
void AppendStoredJson(const arrow::ArrayData& column, int64_t row, std::string& out);
/// A string in that form. `text` is UTF-8.
void AppendStoredText(std::string_view text, std::string& out);

/// Appends JSON text on one line. Line breaks can lie only between its tokens.
void AppendOnOneLine(std::string_view json, std::string& out);

/// AppendJson() for a value that is JSON text already.
void AppendPrintedJson(std::string_view json, std::string& out);

/// AppendJson() for people to read: long lists and texts are cut short, and other bytes described.
void AppendPreview(const arrow::ArrayData& column, int64_t row, std::string& out);

}  // namespace recordmill
