#pragma once

#include <optional>
#include <string_view>

#include "columns/types.h"

namespace recordmill::tokens {

/// What a header at the start of a token file says.
struct Header {
  std::string_view family;  ///< "llm.c" or "npy".
  uint64_t size = 0;        ///< The size of the header, in bytes.
  TypePtr type{};
  uint64_t tokens = 0;
  std::optional<uint64_t> rows{};               ///< Set for a matrix, whose rows are the documents.
  std::optional<uint64_t> leading_separator{};  ///< The id that starts each document.
};

/// Returns nullopt if `head` starts with neither llm.c's nor NumPy's magic number. Throws BadData,
/// of kind kUnsupported for a sound file that holds no tokens.
std::optional<Header> ReadHeader(Bytes head);

/// "uint16" and the like; null for any name but an integer type's.
TypePtr IntegerTypeNamed(std::string_view name);

}  // namespace recordmill::tokens
