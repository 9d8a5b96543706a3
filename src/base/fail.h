#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "recordmill/error.h"

namespace recordmill {

using Kind = Error::Kind;

/// Thrown by code that sees bytes but not where they came from. The layer that knows the place
/// turns it into an Error, or into Damage when skipping; it never reaches a user.
class BadData : public std::runtime_error {
 public:
  // A cause may quote the data, and a NUL there would end what().
  BadData(Kind kind, const std::string& cause)
      : std::runtime_error(Printable(cause)), kind_(kind) {}
  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

/// BadData in one row of a batch; `row` counts within the rows that the call was given.
class BadRow : public BadData {
 public:
  BadRow(size_t row, Kind kind, const std::string& cause) : BadData(kind, cause), row(row) {}
  BadRow(size_t row, const BadData& cause) : BadData(cause), row(row) {}
  /// For a row lost with a wider range, such as its whole chunk.
  BadRow(size_t row, const Damage& range)
      : BadData(range.kind, range.cause), row(row), range(range) {}

  size_t row;
  std::optional<Damage> range;
};

template <typename... Args>
[[noreturn, gnu::cold, gnu::noinline]] void Corrupt(fmt::format_string<Args...> cause,
                                                    Args&&... args) {
  throw BadData(Kind::kCorrupt, fmt::format(cause, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn, gnu::cold]] void Fail(Kind kind, Location where, fmt::format_string<Args...> cause,
                                  Args&&... args) {
  throw Error(kind, std::move(where), fmt::format(cause, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn, gnu::cold]] void WrongCall(fmt::format_string<Args...> cause, Args&&... args) {
  throw Error(Kind::kInvalidArgument, {}, fmt::format(cause, std::forward<Args>(args)...));
}

/// Throws the Error for the current errno; `action` reads like "cannot open".
[[noreturn]] void FailFromErrno(const std::string& path, std::string_view action);

/// Passes a message to the warning handler. Any thread.
void Warn(const std::string& message);

/// Runs the interrupt check, if this is a caller's thread and one is due. Cheap; call it in every
/// loop that can take long.
void CheckInterrupt();

/// "a, b, c", cut short after `most` names.
std::string ListNames(const std::vector<std::string>& names, size_t most = 50);

/// "1.5 MiB".
std::string HumanBytes(uint64_t bytes);

}  // namespace recordmill
