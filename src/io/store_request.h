#pragma once

// Running calls of Arrow's S3 and GCS clients so that Ctrl-C, fork() and exit() stay safe.

#include <arrow/filesystem/s3fs.h>
#include <arrow/status.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace recordmill {

/// One or more calls to a client. They run on another thread, and may be run again from the first.
using Requests = std::function<arrow::Status()>;

/// What becomes of a request that is on the wire when its caller is interrupted.
enum class OnInterrupt {
  /// It ends by itself later, so the function must own everything that it uses.
  kAbandon,
  /// The interrupt is thrown once the request has been answered or has timed out.
  kWait,
};

/// Runs the function once, and throws RequestFailure if it fails. Call it inside WithRetries(). The
/// client retries each single call by itself, so that an upload or a listing need not start again.
void RequestOnce(Requests requests, OnInterrupt on_interrupt = OnInterrupt::kAbandon);

/// Like RequestOnce(), but the S3 client makes no retries. This is for the read of a range, whose
/// buffer has to be prepared anew for each attempt.
void ReadS3RangeOnce(Requests read);

/// Runs requests, retrying transient failures. A final failure is thrown as an Error about `url`.
/// `action` reads like "cannot list".
void Request(const std::string& url, std::string_view action, const Requests& requests,
             OnInterrupt on_interrupt = OnInterrupt::kAbandon);

/// The strategy that every S3 client must have for the functions above to work.
std::shared_ptr<arrow::fs::S3RetryStrategy> MakeS3RetryStrategy();

/// Makes fork() and exit() wait for the requests under way. Call it after a client has been made:
/// Arrow's own handlers then run after these, and cannot block a request.
void GuardForkAndExit();

}  // namespace recordmill
