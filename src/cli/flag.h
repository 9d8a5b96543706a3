#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace recordmill::cli {

enum ExitStatus : int { kFine = 0, kFailed = 1, kWrongCall = 2, kDamageFound = 3 };

/// A flag or, if `names` has no dashes, a positional argument. Verbs describe their flags in this
/// form so that only parser.cc has to compile the CLI11 library.
struct Flag {
  std::string names;  ///< "-o,--output".
  std::string help;
  std::variant<bool*, std::string*, std::vector<std::string>*, int64_t*, uint64_t*, double*,
               std::optional<uint64_t>*, std::optional<double>*>
      value;
  bool required = false;
};
using Flags = std::vector<Flag>;

struct Help {
  std::string name;
  std::string summary;
  std::string example;
};

}  // namespace recordmill::cli
