#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/input.h"

namespace recordmill {

/// Tells a local file from any other that has had, or will have, its name.
struct FileIdentity {
  /// Nullopt if nothing is there.
  static std::optional<FileIdentity> Of(const std::string& path);

  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t birth = 0;  ///< Since inodes are reused. 0 where the file system does not keep it.
  auto operator<=>(const FileIdentity&) const = default;
};

/// A local file that is being appended to, and so has no final end. It holds no descriptor between
/// reads, so any number can be followed. Read() throws Error of kind kChanged, and hands out none
/// of the new bytes, once the file has been cut, rewritten or replaced. A file that is gone reads
/// as "nothing yet": its owner knows whether it has only moved.
class GrowingFile final : public Input {
 public:
  /// All three outlive this object. The owner may change `path`; `identity` is set to that of the
  /// file that the first bytes come from.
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
