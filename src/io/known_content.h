#pragma once

#include <cstdint>
#include <string>

#include "io/file.h"

namespace recordmill {

/// What a writer believes a file to hold, in constant memory. With it the writer can tell whether
/// someone else has written the file, without mistaking new permissions or times for that.
class KnownContent {
 public:
  /// Describes an empty file.
  KnownContent() = default;
  /// Describes a file that was there before the writer started. Only its end is read.
  explicit KnownContent(const File& existing);

  uint64_t size() const { return size_; }
  /// Extends the content by bytes that the writer wrote itself.
  void Add(Bytes bytes);
  /// Remembers the version that the file has just been given.
  void NoteVersion(const FileSystem& system, const std::string& path);

  /// Whether `path` holds this content. It compares the size and the last bytes. If the version is
  /// not the one noted, it also reads back all that the writer wrote.
  bool IsAt(const FileSystem& system, const std::string& path) const;

 private:
  uint64_t size_ = 0;
  uint64_t own_begin_ = 0;  // The writer's own bytes run from here to the end.
  uint32_t own_crc_ = 0;    // The CRC-32C of those bytes.
  std::string tail_;        // The last few KiB of the content.
  std::string version_;     // Empty if none was noted since the last Add().
};

/// Throws kChanged, to tell a writer that someone else has written its file.
[[noreturn]] void FailFromOtherWriter(const std::string& path);

}  // namespace recordmill
