#pragma once

#include <string>

#include "formats/tokens/token_file.h"

namespace recordmill::tokens {

/// Reads the first `tokens` of a file that has a separator, and returns the lengths of its
/// documents, as one varint per document. They include their separators, and the last reaches to
/// `file.tokens`.
std::string ScanForSeparators(const TokenFile& file, uint64_t tokens);

}  // namespace recordmill::tokens
