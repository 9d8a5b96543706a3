#pragma once

// Brace patterns, as a shell has them: `train-{000..127}.tar`, `{train,val}/part-{0..8..2}`.

#include <string>
#include <string_view>
#include <vector>

#include "base/limits.h"

namespace recordmill {

/// How many paths one source may stand for.
inline constexpr Limit kMaxBracePaths{"RECORDMILL_MAX_BRACE_PATHS", 1'000'000};

/// Whether the text has a list or a range in braces. Any other brace stands for itself.
bool HasBraces(std::string_view text);

/// Returns what `pattern` stands for, in order, with the last braces varying fastest.
///
///   {a,b}        each alternative; they may be empty, or hold braces of their own
///   {8..11}      each number, up or down, with both ends included
///   {008..011}   the same, padded with zeros to the width of the longer end
///   {0..8..2}    every second number
///   {a..f}       each letter
///
/// Throws BadData past kMaxBracePaths or kMaxNesting, before it makes any path.
std::vector<std::string> ExpandBraces(std::string_view pattern);

}  // namespace recordmill
