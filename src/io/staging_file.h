#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>

#include "base/buffer.h"

namespace recordmill {

/// Writes all of `bytes` at `offset`. Errors name `path`.
void WriteAt(int descriptor, Bytes bytes, uint64_t offset, const std::string& path);

/// Bytes on their way to a file: in memory while they are few, then in a hidden file of `folder`,
/// which is removed unless it is renamed. One thread at a time.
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
  /// Spills, waits for the disk, and lets go of the descriptor and the buffer until the next use.
  void Sync();
  /// Lends all the bytes for the length of the call.
  void Lend(const std::function<void(Bytes stored, Bytes held)>& use);
  /// Replaces `target`, keeping its permissions. Follows Sync(), and ends the object's use.
  void Rename(const std::string& target);
  /// The same, unless there is a file at `target`.
  bool RenameIfFree(const std::string& target);

 private:
  int Descriptor();

  std::string folder_;
  std::string path_;
  std::string hidden_;
  int descriptor_ = -1;
  pid_t owner_;  // A forked child must not remove its parent's file.
  uint64_t stored_ = 0;
  Buffer held_;
};

}  // namespace recordmill
