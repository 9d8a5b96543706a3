#pragma once

#include <cstdint>
#include <string>

#include "io/file.h"

namespace recordmill {

/// What a writer believes a file to hold, in constant memory. With it the writer can tell whether
/// someone else has written the file, without mistaking new permissions or times for that.
class KnownContent {
 public:
  /// An empty file.
  KnownContent() = default;
  /// A file that was there before the writer. Reads only its end.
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
  uint32_t own_crc_ = 0;
  std::string tail_;
  std::string version_;  // Empty if none was noted.
};

/// Throws the kChanged of a writer whose file someone else has written.
[[noreturn]] void FailFromOtherWriter(const std::string& path);

}  // namespace recordmill
