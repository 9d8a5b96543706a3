#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "io/file.h"

namespace recordmill {

/// Bytes that are read from front to back. Only one thread may use it at a time.
class Input {
 public:
  virtual ~Input() = default;

  /// Fills the start of `out`, which must not be empty, and returns the number of bytes. It returns
  /// 0 at the end. A pipe or a growing file that has nothing yet returns nullopt instead of
  /// waiting. A decompressing input throws BadData for broken data, but can be read further.
  virtual std::optional<size_t> Read(std::span<uint8_t> out) = 0;
  /// Waits until more bytes may have arrived, for kInterruptPeriod at most.
  virtual void Wait();
  /// The number of bytes still to come, if that is known.
  virtual std::optional<uint64_t> Remaining() const { return std::nullopt; }
  /// Tells the input that the reader has finished with the bytes before `offset`.
  virtual void Release(uint64_t /*offset*/) {}
};

/// Who notices if a remote file is replaced while it is read.
enum class VersionCheck {
  kByInput,   ///< The input throws kChanged. That may take a request after each fetch.
  kByReader,  ///< The reader has a checksum for the bytes, which makes that request unnecessary.
};

/// Reads the bytes [begin, end) of a file.
std::unique_ptr<Input> FileInput(std::shared_ptr<const File> file, uint64_t begin, uint64_t end,
                                 VersionCheck check = VersionCheck::kByInput);
/// Reads a named pipe or a device. The path "-" means standard input.
std::unique_ptr<Input> PipeInput(const std::string& path, const StorageOptions& storage);
/// Reads `head`, and then `rest` unless that is null.
std::unique_ptr<Input> PrefixedInput(std::string head, std::unique_ptr<Input> rest = nullptr);

}  // namespace recordmill
