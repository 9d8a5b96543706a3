#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace recordmill {

bool IsUtf8(std::string_view text);

std::string Lowercase(std::string text);

/// Formats a count for a message, as in "1 file" or "2 files".
std::string Count(uint64_t count, std::string_view thing);

/// Orders runs of digits by value, so that "train-2" comes before "train-10".
bool NaturalLess(std::string_view a, std::string_view b);

}  // namespace recordmill
