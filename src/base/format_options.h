#pragma once

// Typed reads of a format's `options`. Each throws kInvalidArgument for a value of another type.

#include <cstdint>
#include <string>
#include <vector>

#include "recordmill/options.h"

namespace recordmill {

bool BoolOption(const FormatOptions& options, const std::string& key, bool fallback);
uint64_t NumberOption(const FormatOptions& options, const std::string& key, uint64_t fallback);
std::string TextOption(const FormatOptions& options, const std::string& key, std::string fallback);

/// Returns one of `choices`, or "" if the option is not given.
std::string ChoiceOption(const FormatOptions& options, const std::string& key,
                         const std::vector<std::string>& choices);

/// Returns the names in a comma-separated list. There are none if the option is not given.
std::vector<std::string> NamesOption(const FormatOptions& options, const std::string& key);

}  // namespace recordmill
