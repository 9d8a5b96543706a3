#pragma once

#include <string>

namespace recordmill {

/// The value of an environment variable, or "" if it is not set. Any thread.
///
/// Use this instead of getenv(), which crashes if another thread adds a variable at that moment.
/// The library's own threads read only a copy of the environment.
std::string EnvironmentVariable(const char* name);

/// Brings that copy up to date, where that is safe. Call it before starting threads.
void RefreshEnvironment();

}  // namespace recordmill
