#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "recordmill/error.h"

namespace recordmill {

using Kind = Error::Kind;

/// Thrown by code that finds bad bytes but does not know which file or offset they came from. The
/// layer that knows turns it into an Error, or into Damage when skipping. It never reaches a user.
class BadData : public std::runtime_error {
 public:
  // A cause may quote the data, and a NUL there would end what().
  BadData(Kind kind, const std::string& cause)
      : std::runtime_error(Printable(cause)), kind_(kind) {}
  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

/// BadData in one row of a batch. `row` is an index into the rows that the call was given.
class BadRow : public BadData {
 public:
  BadRow(size_t row, Kind kind, const std::string& cause) : BadData(kind, cause), row(row) {}
  BadRow(size_t row, const BadData& cause) : BadData(cause), row(row) {}
  /// For a row that is lost as part of a wider range, such as its whole chunk.
  BadRow(size_t row, const Damage& range)
      : BadData(range.kind, range.cause), row(row), range(range) {}

  size_t row;
  std::optional<Damage> range;
};

/// Throws BadData of kind kCorrupt.
template <typename... Args>
[[noreturn, gnu::cold, gnu::noinline]] void Corrupt(fmt::format_string<Args...> cause,
                                                    Args&&... args) {
  throw BadData(Kind::kCorrupt, fmt::format(cause, std::forward<Args>(args)...));
}

/// Throws an Error.
template <typename... Args>
[[noreturn, gnu::cold]] void Fail(Kind kind, Location where, fmt::format_string<Args...> cause,
                                  Args&&... args) {
  throw Error(kind, std::move(where), fmt::format(cause, std::forward<Args>(args)...));
}

/// Throws an Error of kind kInvalidArgument. The message should say what to write instead.
template <typename... Args>
[[noreturn, gnu::cold]] void WrongCall(fmt::format_string<Args...> cause, Args&&... args) {
  throw Error(Kind::kInvalidArgument, {}, fmt::format(cause, std::forward<Args>(args)...));
}

/// Throws the Error for the current errno. `action` starts the message, as in "cannot open".
[[noreturn]] void FailFromErrno(const std::string& path, std::string_view action);

/// Passes a message to the warning handler. Thread-safe.
void Warn(const std::string& message);

/// Gives Ctrl-C a chance. On a user's thread it runs the interrupt hook if that is due, and on a
/// worker it throws Cancelled if the work is no longer wanted. It is cheap, so call it in every
/// loop that can take long.
void CheckInterrupt();

/// Joins names for a message, as in "a, b, c". The list is cut short after `most` names.
std::string ListNames(const std::vector<std::string>& names, size_t most = 50);

/// Formats a size for a message, as in "1.5 MiB".
std::string HumanBytes(uint64_t bytes);

}  // namespace recordmill
