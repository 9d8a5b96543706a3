#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace recordmill {

/// Sets the function that receives each warning, on whichever thread raised it. The default prints
/// to stderr. Set this and the next hook before any other call into the library.
void SetWarningHandler(std::function<void(const std::string&)> handler);

/// Sets a function that runs on the caller's thread about every 50 ms while a call blocks. It may
/// throw to abandon the call; the exception then reaches the caller unchanged.
void SetInterruptCheck(std::function<void()> check);

/// Copies the environment variables. After the first call, the library reads only the latest copy.
///
/// This is for a host in which any thread may set a variable at any time, as in Python. Call it
/// before each call into the library, under the lock that those threads hold. Other programs need
/// not call it: they may set variables between their calls, even while a loader runs.
void CopyEnvironment();
/// Returns what getenv() returned when the latest copy was made. It is safe on any thread.
const char* CopiedVariable(const char* name);
/// Whether this is one of the threads that the library has started.
bool OnWorkerThread();

/// Receives the progress of long work, on the caller's thread. It is called with `done == total`
/// exactly once, at the end.
using Progress = std::function<void(std::string_view task, uint64_t done, uint64_t total)>;

}  // namespace recordmill
