#include "cli/terminal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/fail.h"

namespace recordmill::cli {

void Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
    return;
  if (errno == EPIPE) throw OutputClosed{};
  FailFromErrno("standard output", "cannot write");
}

std::string FormatTable(const std::vector<std::vector<std::string>>& rows) {
  constexpr size_t kWidest = 60;
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      widths[i] = std::clamp(Printable(row[i]).size(), widths[i], kWidest);
    }
  }
  std::string out;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      out += fmt::format("{:<{}}  ", Printable(row[i]), widths[i]);
    out.erase(out.find_last_not_of(' ') + 1);
    out += '\n';
  }
  return out;
}

Progress TerminalProgress() {
  if (isatty(STDERR_FILENO) == 0) return nullptr;
  return [](std::string_view task, uint64_t done, uint64_t total) {
    constexpr size_t kWidth = 30;
    const double part =
        static_cast<double>(done) / static_cast<double>(std::max<uint64_t>(total, 1));
    const std::string bar =
        fmt::format("{} [{:<{}}] {:3.0f}%", task,
                    std::string(static_cast<size_t>(part * kWidth), '#'), kWidth, 100 * part);
    std::fputs(("\r" + (done < total ? bar : std::string(bar.size(), ' ') + "\r")).c_str(), stderr);
  };
}

}  // namespace recordmill::cli
