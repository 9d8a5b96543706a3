#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "recordmill/options.h"

namespace recordmill {

class Output;

/// What a listing or a look-up says about a path.
struct FileInfo {
  enum class Type { kFile, kFolder, kPipe };

  std::string path{};  ///< A local path or a whole URL.
  Type type = Type::kFile;
  uint64_t size = 0;
  /// Text that changes whenever the content may have. For a local file it is made of the inode and
  /// the times, so it differs between mounts.
  std::string version{};
  int64_t modified_ns = 0;  ///< The modification time since the Unix epoch, or 0 if unknown.
  uint64_t inode = 0;       ///< Only local files have one.

  // The rest applies only to remote files.

  /// Whether bytes of another version are caught as they are read, by the server or by the reader's
  /// own checksums. If they are, no request is needed to confirm the version afterwards.
  bool reads_check_version = false;
  /// False if the server ignores ranges, so that the file can only be read from front to back.
  bool serves_ranges = true;
};

/// A file that can be read at any offset. It holds no descriptor of its own, so any number of them
/// may exist. Thread-safe.
///
/// A file can change after it was listed, and a read then gives bytes of the new version. So a
/// reader that has no checksum for its bytes asks MayHaveChanged() and WasReplaced() *after* it has
/// read them.
class File {
 public:
  explicit File(FileInfo info) : info_(std::move(info)) {}
  virtual ~File() = default;

  /// Describes the file as it was when it was listed.
  const FileInfo& info() const { return info_; }
  const std::string& path() const { return info_.path; }
  uint64_t size() const { return info_.size; }

  /// Fills all of `out`. Throws kChanged if the file has become too short for that.
  virtual void ReadAt(uint64_t offset, std::span<uint8_t> out) const = 0;
  /// Reads into a new buffer, which is followed by kPadding readable bytes.
  virtual std::shared_ptr<arrow::Buffer> Read(uint64_t offset, size_t size) const;

  /// Whether the bytes read so far may differ from those of the listed version. It never makes a
  /// request: a store that would need one returns true.
  virtual bool MayHaveChanged() const = 0;
  /// Whether the path now leads to another file, or to one of another size. A local file that was
  /// only rewritten in place does not count. For a remote file this may take a request.
  virtual bool WasReplaced() const { return false; }
  /// Lets a reader verify a part of a file that MayHaveChanged(), perhaps only in its permissions
  /// or times. Calls `check`, unless that has returned true for this `part` at the present version.
  virtual void CheckOncePerVersion(uint64_t /*part*/, const std::function<bool()>& check) const {
    check();
  }
  /// Waits until any further write would give the file a new version. Versions come from coarse
  /// clocks, so two writes within one tick look like one.
  virtual void AwaitStableVersion() const {}

  /// Whether a read may cost a round trip. Reads should then be few, large and concurrent.
  virtual bool remote() const { return false; }

 private:
  FileInfo info_;
};

/// The local disk, one bucket, or the URLs that a UrlClient serves. Thread-safe.
class FileSystem : public std::enable_shared_from_this<FileSystem> {
 public:
  virtual ~FileSystem() = default;

  /// Returns nullopt if nothing is there.
  virtual std::optional<FileInfo> Stat(const std::string& path) const = 0;
  /// Returns all direct children of a folder, in any order. A remote file system remembers its
  /// listings until something is written through it; get a new one to see others' changes.
  virtual std::vector<FileInfo> List(const std::string& folder) const = 0;
  /// False for a web server, which may have files in a folder that it does not list.
  virtual bool lists_every_folder() const { return true; }
  virtual std::shared_ptr<const File> Open(const FileInfo& info, bool mmap) const = 0;

  /// Creates or replaces `path` with `parts` joined, all at once or not at all. Creates the folder.
  virtual void Publish(const std::string& path, std::span<const Bytes> parts) const = 0;
  /// Starts a file that will be published at `path`, or under another name in that folder. By
  /// default its bytes gather in the local temporary folder, and go to Publish() whole.
  virtual std::unique_ptr<Output> Create(const std::string& path) const;
  /// Like Create(), but the output starts with the file's content. By default that is copied.
  virtual std::unique_ptr<Output> Extend(const FileInfo& info) const;
  /// Writers need this only to replace or to flush a set of shards.
  virtual void Remove(const std::string& path) const;

  /// Returns the same text for all the ways to spell one path.
  virtual std::string Canonical(const std::string& path) const = 0;
};

inline bool IsUrl(const std::string& path) { return path.find("://") != std::string::npos; }

/// Returns the file system that `path` lies on. It makes no request, but throws for a malformed URL
/// or malformed options.
std::shared_ptr<const FileSystem> FileSystemFor(const std::string& path,
                                                const StorageOptions& storage);

/// Fills in the working folder, so that relative paths keep their meaning after a chdir().
StorageOptions Anchored(StorageOptions storage);
OpenOptions Anchored(OpenOptions options);

/// Returns null if no file is there.
std::shared_ptr<const File> OpenIfPresent(const std::string& path, const StorageOptions& storage);

/// Reads the first `most` bytes, or the whole file if it is shorter.
std::string ReadHead(const File& file, uint64_t most);

/// Throws kChanged unless all that has been read from a remote file is of its listed version.
void ConfirmRemoteVersion(const File& file);

std::string JoinPath(const std::string& folder, const std::string& name);
std::string BaseName(const std::string& path);
/// Returns "" for a name with no folder.
std::string FolderOf(const std::string& path);

}  // namespace recordmill
