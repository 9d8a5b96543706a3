#pragma once

// How the extension shares a process with Python: the GIL, signals, warnings and the exit.
//
// Once Python is finalising, it ends any other thread that asks for the GIL by unwinding its stack,
// which aborts the process if C++ frames are on it. After that, exit() destroys the globals that
// the library's threads use. So just before finalising, the extension *closes*: it interrupts the
// calls that other threads are in, waits until they have left, and stops the loaders' threads. From
// then on a daemon thread that calls the extension sleeps for ever, as it does in Python 3.14
// anyway.

#include <nanobind/nanobind.h>

#include <functional>
#include <string>
#include <type_traits>

namespace recordmill::python {

namespace nb = nanobind;

/// Installs the library's hooks. When the extension closes, it calls `stop_threads` with the GIL.
void JoinInterpreter(std::function<void()> stop_threads);

/// Unwinds C++ while a Python exception such as KeyboardInterrupt is set, or because the extension
/// has closed.
struct Interrupted {};

/// Keeps the extension from closing. One must live wherever C++ releases the GIL or runs Python
/// code. It is made and destroyed with the GIL held, and may be nested.
class KeepOpen {
 public:
  KeepOpen();
  KeepOpen(const KeepOpen&) = delete;
  KeepOpen& operator=(const KeepOpen&) = delete;
  ~KeepOpen();
};

/// Whether a KeepOpen lives on this thread.
bool InsideExtension();

/// Calls a Python function that may block for ever, such as a socket's read(), and so must not keep
/// the extension open. The GIL is held, and the calling code has no other threads running.
nb::object CallThatMayBlock(nb::handle function, const nb::tuple& arguments);

/// Sleeps until the process ends.
[[noreturn]] void Park();

/// Warnings wait in a queue for a thread that holds the GIL, since the library's own never take it.
void QueueWarning(const std::string& message);
/// Issues the queued warnings. If one is raised as an exception, those after it stay queued.
void FlushWarnings();

/// Releases the GIL for its lifetime.
class ReleasedGil {
 public:
  ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  KeepOpen open_;
  PyThreadState* state_;
};

/// Runs `call` without the GIL, and leaves its warnings queued.
template <typename Call>
auto WithoutGil(Call&& call) {
  const ReleasedGil released;
  return call();
}

/// Runs `call` without the GIL, and issues its warnings. A warning that is raised as an exception
/// discards the result, so this is only for calls that lose nothing by that.
template <typename Call>
auto Blocking(Call&& call) {
  if constexpr (std::is_void_v<decltype(call())>) {
    WithoutGil(call);
    FlushWarnings();
  } else {
    auto result = WithoutGil(call);
    FlushWarnings();
    return result;
  }
}

}  // namespace recordmill::python
