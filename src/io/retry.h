#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/limits.h"
#include "recordmill/url_client.h"

namespace recordmill {

inline constexpr Limit kRemoteRetries{"RECORDMILL_REMOTE_RETRIES", 8};
/// The seconds that a connection may take to open, or may stay silent.
inline constexpr Limit kRemoteTimeout{"RECORDMILL_REMOTE_TIMEOUT", 10};

/// How long to wait before a retry, when `retries` have been made already.
std::chrono::milliseconds PauseAfter(uint64_t retries);

/// Calls `attempt` until it returns, retrying each transient RequestFailure that it throws. Any
/// other failure, or the last one, becomes an Error about `url`. `action` reads like "cannot list".
/// The pauses can be interrupted.
///
/// When a server asks for a pause, all requests of this process to that server keep it.
void WithRetries(const std::string& url, std::string_view action,
                 const std::function<void()>& attempt);

}  // namespace recordmill
