#include "io/store_errors.h"

#include <arrow/util/io_util.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <string_view>

#include "base/environment.h"
#include "base/fail.h"
#include "base/parse_number.h"
#include "base/text.h"

namespace recordmill {
namespace {

/// Codes of other S3 servers that ask for a retry, and that the AWS library does not know.
bool IsTransientCode(std::string_view code) {
  return code == "SlowDownRead" || code == "SlowDownWrite" || code == "TooManyRequests" ||
         code == "XMinioServerNotInitialized" || code == "OperationTimedOut";
}

/// 501 and 505 say that the server will never do what was asked.
bool IsTransientStatus(int status) {
  return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
}

/// Returns the text between the first `before` and the next `after`, or "" if there is no `before`.
std::string Between(const std::string& text, std::string_view before, std::string_view after) {
  const size_t found = text.find(before);
  if (found == std::string::npos) return "";
  const size_t begin = found + before.size();
  return text.substr(begin, after.empty() ? std::string::npos : text.find(after, begin) - begin);
}

/// The parts of one of these two messages:
///   ... AWS Error ACCESS_DENIED during GetObject operation: TEXT
///   ... AWS Error UNKNOWN (HTTP status 400) during GetObject operation: Unable to parse
///       ExceptionName: ExpiredToken Message: TEXT
struct S3Message {
  explicit S3Message(const std::string& message)
      : code(Between(message, "AWS Error ", " ")),
        unknown_code(Between(message, "Unable to parse ExceptionName: ", " ")),
        http_status(ParseNumber<int>(Between(message, "(HTTP status ", ")")).value_or(0)),
        text(Between(message, unknown_code.empty() ? " operation: " : " Message: ", "")) {}

  std::string Cause() const {
    if (http_status == 0) return fmt::format("{}: {}", code, text);
    if (unknown_code.empty()) return fmt::format("HTTP status {}: {}", http_status, text);
    return fmt::format("{} (HTTP status {}): {}", unknown_code, http_status, text);
  }

  std::string code;          // Empty if the message is not from the S3 client.
  std::string unknown_code;  // The server's code, if the AWS library does not know it.
  int http_status;           // 0 if the library knows the code.
  std::string text;
};

/// A server's message may quote the request.
std::string WithoutCredentials(std::string text) {
  for (const char* name : {"AWS_SESSION_TOKEN", "AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"}) {
    const std::string secret = EnvironmentVariable(name);
    if (secret.size() < 3) continue;
    for (size_t at = 0; (at = text.find(secret, at)) != std::string::npos; at += 3) {
      text.replace(at, secret.size(), "***");
    }
  }
  // Credentials from a file or a role are not known here, but their place in a header is.
  for (const std::string_view label : {"credential=", "signature=", "bearer "}) {
    for (size_t at = 0; (at = Lowercase(text).find(label, at)) != std::string::npos;) {
      at += label.size();
      text.replace(at, text.find_first_of(" ,&\n", at) - at, "***");
    }
  }
  return text;
}

}  // namespace

bool IsTransient(const S3Error& error) {
  return error.should_retry || IsTransientCode(error.exception_name);
}

bool IsRangePastEnd(const arrow::Status& status) {
  if (status.ok()) return false;
  return S3Message(status.message()).http_status == 416 ||
         arrow::internal::ErrnoFromStatus(status) == ERANGE;
}

void ThrowFailure(const arrow::Status& status, bool retry) {
  const S3Message s3(status.message());
  const int number = arrow::internal::ErrnoFromStatus(status);
  if (s3.code == "NO_SUCH_BUCKET") throw RequestFailure{Kind::kNotFound, "there is no such bucket"};
  if (number == ENOENT || s3.code == "NO_SUCH_KEY" || s3.code == "RESOURCE_NOT_FOUND") {
    throw RequestFailure{Kind::kNotFound, "there is no such object or bucket"};
  }

  // The GCS client appends its internal state to each message.
  const std::string gcs_cause = status.message().substr(0, status.message().find(" error_info="));
  std::string cause = WithoutCredentials(s3.code.empty() ? gcs_cause : s3.Cause());
  if (number == EACCES || s3.code == "ACCESS_DENIED" || s3.code == "INVALID_ACCESS_KEY_ID" ||
      s3.code == "SIGNATURE_DOES_NOT_MATCH") {
    throw RequestFailure{.cause = fmt::format("access is denied ({}); check the credentials, or "
                                              "set the storage option `anonymous` for a public "
                                              "bucket",
                                              cause)};
  }
  // The client has not retried a code that it does not know, whatever its HTTP status.
  const bool never_retried = !s3.unknown_code.empty() && !IsTransientCode(s3.unknown_code);
  // After a retry the client may complete an upload twice, and cannot tell whether it once worked.
  const bool upload_lost = s3.code == "NO_SUCH_UPLOAD";
  // The GCS client waits longer for a silent connection than it has for all its retries.
  const bool timed_out = number == ETIMEDOUT;
  const bool transient =
      retry || upload_lost || timed_out || (never_retried && IsTransientStatus(s3.http_status));
  RequestFailure failure{.cause = std::move(cause), .transient = transient};
  if (!transient && s3.http_status == 400 && s3.unknown_code.empty()) {
    throw UnexplainedRefusal{std::move(failure)};
  }
  throw failure;
}

}  // namespace recordmill
