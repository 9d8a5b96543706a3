#pragma once

// What a failure of Arrow's S3 or GCS client means. Arrow passes on S3's error code and HTTP status
// only inside the text of its message, so this file has to parse that text. No other file does.

#include <arrow/filesystem/s3fs.h>
#include <arrow/status.h>

#include "recordmill/url_client.h"

namespace recordmill {

using S3Error = arrow::fs::S3RetryStrategy::AWSErrorDetail;

/// A final refusal whose answer had no body, and so no cause.
struct UnexplainedRefusal : RequestFailure {};

/// Whether the S3 client's own description shows the error to be transient. It lacks the HTTP
/// status, so an unknown code counts as final here.
bool IsTransient(const S3Error& error);

/// Whether a read failed because its range starts past the end of the object.
bool IsRangePastEnd(const arrow::Status& status);

/// Throws the RequestFailure for a failed request. Its cause holds no credentials. `retry` says
/// that the failure is known to be transient, and that the client has not used up the retries.
[[noreturn]] void ThrowFailure(const arrow::Status& status, bool retry);

}  // namespace recordmill
