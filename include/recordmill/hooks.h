#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace recordmill {

/// Receives each warning, on whichever thread raised it. The default prints to stderr.
/// Set hooks before any other call.
void SetWarningHandler(std::function<void(const std::string&)> handler);

/// Runs on a caller's thread about every 50 ms while a call blocks. It may throw to abandon the
/// call; the exception reaches the caller unchanged.
void SetInterruptCheck(std::function<void()> check);

/// Copies the environment variables. After the first call, the library reads only the latest copy.
///
/// This is for a host in which any thread may set a variable at any time, as in Python. Call it
/// before each call into the library, under the lock that those threads hold. Other programs need
/// not call it: they may set variables between their calls, even while a loader runs.
void CopyEnvironment();
/// What getenv() gave when the latest copy was made. Safe on any thread.
const char* CopiedVariable(const char* name);
/// Whether this is one of the threads that the library has started.
bool OnWorkerThread();

/// Told of long work, on the caller's thread. `done == total` comes exactly once, at the end.
using Progress = std::function<void(std::string_view task, uint64_t done, uint64_t total)>;

}  // namespace recordmill
