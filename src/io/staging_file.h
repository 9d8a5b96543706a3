#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>

#include "base/buffer.h"

namespace recordmill {

/// Writes all of `bytes` at `offset`. Errors name `path`.
void WriteAt(int descriptor, Bytes bytes, uint64_t offset, const std::string& path);

/// Holds bytes that are on their way to a file. They stay in memory while they are few, and then
/// move to a hidden file in `folder`. The destructor removes that file unless it was renamed. Only
/// one thread may use it at a time.
class StagingFile {
 public:
  /// Errors name `path`, the file that the bytes are meant for.
  StagingFile(std::string folder, std::string path);
  StagingFile(const StagingFile&) = delete;
  StagingFile& operator=(const StagingFile&) = delete;
  ~StagingFile();

  uint64_t size() const { return stored_ + held_.size(); }
  void Write(Bytes bytes);
  /// Moves the bytes from memory to the hidden file, which exists from then on.
  void Spill();
  /// Spills, waits for the disk, and releases the descriptor and the buffer until the next use.
  void Sync();
  /// Calls `use` with the bytes in the hidden file and those in memory. Both last for that call.
  void Lend(const std::function<void(Bytes stored, Bytes held)>& use);
  /// Replaces `target`, and keeps its permissions. Call Sync() before this, and nothing after it.
  void Rename(const std::string& target);
  /// Like Rename(), but returns false and does nothing if there is a file at `target`.
  bool RenameIfFree(const std::string& target);

 private:
  int Descriptor();

  std::string folder_;
  std::string path_;
  std::string hidden_;  // The path of the hidden file. Empty while there is none.
  int descriptor_ = -1;
  pid_t owner_;          // A forked child must not remove its parent's file.
  uint64_t stored_ = 0;  // The number of bytes in the hidden file.
  Buffer held_;          // The bytes that follow those.
};

}  // namespace recordmill
