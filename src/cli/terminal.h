#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "recordmill/hooks.h"

namespace recordmill::cli {

/// Print() throws this if standard output is a closed pipe. The command then ends quietly.
struct OutputClosed {};

/// Writes to standard output at once. Pass text from a file through Printable() or JsonText()
/// first.
void Print(std::string_view text);

/// Lines of aligned columns, with every cell made printable.
std::string FormatTable(const std::vector<std::vector<std::string>>& rows);

/// Returns a function that draws a progress bar on standard error, or null if that is no terminal.
Progress TerminalProgress();

}  // namespace recordmill::cli
