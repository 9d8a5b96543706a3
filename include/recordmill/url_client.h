#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "recordmill/error.h"

namespace recordmill {

/// What a UrlClient throws when a request fails. The library retries the request, or turns this
/// into an Error that names the URL.
struct RequestFailure {
  Error::Kind kind = Error::Kind::kIo;
  std::string cause{};     ///< It is shown to the user, so it must hold no credentials.
  bool transient = false;  ///< Whether the same request may succeed later.
  std::chrono::milliseconds retry_after{};  ///< How long the server asked its clients to wait.
};

/// A file or folder that a UrlClient has found.
struct UrlEntry {
  std::string name{};  ///< The last part of its URL. Only List() sets it.
  bool is_folder = false;
  /// List() may leave a file's size unset. The library then calls Stat() for that file.
  std::optional<uint64_t> size{};
  std::string version{};    ///< Text that changes whenever the content does.
  int64_t modified_ns = 0;  ///< The modification time since the Unix epoch, or 0 if unknown.
  /// Whether Read() itself fails with kChanged on any other version. If it does not, the library
  /// calls IsCurrent() after its reads.
  bool reads_check_version = false;
  /// False if the file can only be read from front to back.
  bool serves_ranges = true;
};

/// The arguments that every call of a UrlClient has.
struct UrlRequest {
  std::string url{};
  std::chrono::seconds timeout{};  ///< How long a connection may stay silent.
  /// Call this about every 50 ms while waiting. It throws if the caller no longer wants the answer.
  std::function<void()> check_interrupt{};
};

/// Reaches the URLs that the library has no client for. The Python package supplies one that uses
/// fsspec. Each method makes one attempt: retries and caching are the library's work. Any number of
/// threads may call it at once.
class UrlClient {
 public:
  virtual ~UrlClient() = default;

  /// Returns nullopt if nothing is there.
  virtual std::optional<UrlEntry> Stat(const UrlRequest& request) = 0;
  /// Returns all direct children of a folder, or none if the folder does not exist.
  virtual std::vector<UrlEntry> List(const UrlRequest& request) = 0;
  /// Fills all of `out` from `file`, which is as Stat() or List() described it.
  virtual void Read(const UrlRequest& request, const UrlEntry& file, uint64_t offset,
                    std::span<uint8_t> out) = 0;
  /// Asks the server whether the URL still leads to that version of the file.
  virtual bool IsCurrent(const UrlRequest& request, const UrlEntry& file) = 0;
  /// Creates or replaces a file, whose content is `parts` joined.
  virtual void Write(const UrlRequest& request,
                     std::span<const std::span<const uint8_t>> parts) = 0;
  virtual void Remove(const UrlRequest& request) = 0;
};

/// Sets the client for calls whose StorageOptions name none. Call it before any other function.
void SetDefaultUrlClient(std::shared_ptr<UrlClient> client);

}  // namespace recordmill
