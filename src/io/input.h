#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "io/file.h"

namespace recordmill {

/// Bytes from front to back. One thread at a time.
class Input {
 public:
  virtual ~Input() = default;

  /// Fills the start of `out`, which is not empty, and gives the count. 0 is the final end;
  /// nullopt is "nothing yet", from a pipe or a file that is still growing. Never waits for more.
  /// A decompressing input throws BadData for broken data, and can be read on afterwards.
  virtual std::optional<size_t> Read(std::span<uint8_t> out) = 0;
  /// Returns when more may be there, and after kInterruptPeriod at the latest.
  virtual void Wait();
  /// How many bytes are still to come, where that is known.
  virtual std::optional<uint64_t> Remaining() const { return std::nullopt; }
  /// Says that the reader has finished with the bytes before `offset`.
  virtual void Release(uint64_t /*offset*/) {}
};

/// Bytes [begin, end) of a file.
std::unique_ptr<Input> FileInput(std::shared_ptr<const File> file, uint64_t begin, uint64_t end);
/// A named pipe or a device; "-" is standard input.
std::unique_ptr<Input> PipeInput(const std::string& path, const StorageOptions& storage);
/// `head`, and then `rest`, if there is one.
std::unique_ptr<Input> PrefixedInput(std::string head, std::unique_ptr<Input> rest = nullptr);

}  // namespace recordmill
