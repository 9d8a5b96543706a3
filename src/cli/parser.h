#pragma once

#include <string>
#include <variant>
#include <vector>

#include "cli/flag.h"

namespace recordmill::cli {

struct Command {
  Help help;
  Flags flags;
};

/// Fills in the flags of the command that `arguments` name, and returns its position in `commands`.
/// For --help, --version or wrong usage, it prints the answer and returns the exit status instead.
std::variant<size_t, ExitStatus> Parse(const std::vector<Command>& commands,
                                       std::vector<std::string> arguments);

}  // namespace recordmill::cli
