#pragma once

#include <string>

namespace recordmill {

/// The value of an environment variable, or "" if it is not set. Thread-safe.
///
/// Use this instead of getenv(), which crashes if another thread adds a variable at that moment.
/// The library's own threads read only a copy of the environment.
std::string EnvironmentVariable(const char* name);

/// Updates that copy, unless this is a worker thread or the host updates it with CopyEnvironment().
/// Call it before handing work to other threads.
void RefreshEnvironment();

}  // namespace recordmill
