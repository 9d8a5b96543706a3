#pragma once

#include <string>
#include <string_view>

#include "columns/types.h"

namespace recordmill {

/// Quotes text as a JSON string that is safe to print: any character that a terminal might act on
/// is escaped. Bytes that are not UTF-8 become U+FFFD.
std::string JsonText(std::string_view text);

/// Appends one value as JSON, whatever it holds. Bytes are a string if they are UTF-8, and else
/// {"base64": ...}. NaN and the infinities are the strings "NaN", "Infinity" and "-Infinity".
void AppendJson(const arrow::ArrayData& column, int64_t row, std::string& out);

/// Appends one value as a JSON Lines file stores it. Unlike in AppendJson(), NaN and the infinities
/// are bare words, as Python writes them; text is escaped only where JSON requires it; and a map
/// whose keys are text becomes an object.
void AppendStoredJson(const arrow::ArrayData& column, int64_t row, std::string& out);
/// Appends a string as AppendStoredJson() would. `text` must be UTF-8.
void AppendStoredText(std::string_view text, std::string& out);

/// Appends valid JSON text without its line breaks, which can only lie between tokens.
void AppendOnOneLine(std::string_view json, std::string& out);

/// Appends a value that is already JSON text, in the form that AppendJson() would give it.
void AppendPrintedJson(std::string_view json, std::string& out);

/// Appends a value for people to read: long lists and texts are cut short, and bytes are described.
void AppendPreview(const arrow::ArrayData& column, int64_t row, std::string& out);

}  // namespace recordmill
