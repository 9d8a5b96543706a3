#pragma once

#include <string_view>

#include "contracts/format.h"

namespace recordmill::json {

/// Whether a file that starts with `head` is text in UTF-16 or UTF-32.
bool IsWideText(std::string_view head);

/// Implements Format::Detect() for JSON Lines, and for a file that is one array of objects.
Match DetectJson(std::string_view head, bool whole);

}  // namespace recordmill::json
