#include "io/braces.h"

#include <cstdlib>

#include "base/fail.h"
#include "fuzz/harness.h"

namespace recordmill::fuzz {
namespace {

const Entry kBraces("braces", [](std::string_view input) {
  // With the usual limit, one input could rightly take seconds.
  [[maybe_unused]] static const int lowered = setenv(kMaxBracePaths.variable, "1000", 1);
  try {
    const std::vector<std::string> paths = ExpandBraces(input);
    if (paths.empty() || paths.size() > 1000) std::abort();
    if (!HasBraces(input) && paths != std::vector{std::string(input)}) std::abort();
  } catch (const BadData& bad) {
    if (bad.kind() != Kind::kLimit) std::abort();
  }
});

}  // namespace
}  // namespace recordmill::fuzz
