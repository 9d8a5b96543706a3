#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/input.h"

namespace recordmill {

/// Tells a local file from any other that has had, or will have, its name.
struct FileIdentity {
  /// Returns nullopt if nothing is there.
  static std::optional<FileIdentity> Of(const std::string& path);

  uint64_t device = 0;
  uint64_t inode = 0;
  /// The time of creation, which is needed because inodes are reused. It is 0 on a file system that
  /// does not record it.
  int64_t birth = 0;
  auto operator<=>(const FileIdentity&) const = default;
};

/// A local file that is being appended to, and so never ends. It holds no descriptor between reads,
/// so any number of files can be followed.
///
/// Once the file has been truncated, rewritten or replaced, Read() throws kChanged and hands out
/// none of the new bytes. If the file is gone, Read() returns "nothing yet", because only the owner
/// of this object can tell whether the file was merely renamed.
class GrowingFile final : public Input {
 public:
  /// All three arguments must outlive this object. The owner may change `path` after a rename.
  /// Read() sets `identity` to that of the file which the first bytes come from.
  GrowingFile(const std::string& path, FileIdentity& identity, const StorageOptions& storage)
      : path_(path), identity_(identity), storage_(storage) {}

  std::optional<size_t> Read(std::span<uint8_t> out) override;

 private:
  void Remember(Bytes fresh);

  const std::string& path_;
  FileIdentity& identity_;
  const StorageOptions& storage_;
  uint64_t offset_ = 0;
  // The first and the last bytes that were read. A writer that starts the file afresh can pass
  // its old size between two reads, and then only the content tells.
  std::string first_;
  std::string last_;
  std::optional<int64_t> checked_at_;  // The file's change time when they were last compared.
};

}  // namespace recordmill
