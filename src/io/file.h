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

struct FileInfo {
  enum class Type { kFile, kFolder, kPipe };

  std::string path{};  ///< A local path or a whole URL.
  Type type = Type::kFile;
  uint64_t size = 0;
  std::string version{};  ///< Differs whenever the content may: times and inode, or the like.
};

/// Bytes at an offset. Holds no descriptor of its own, so any number may exist. Thread-safe.
class File {
 public:
  explicit File(FileInfo info) : info_(std::move(info)) {}
  virtual ~File() = default;

  /// As it was when listed.
  const FileInfo& info() const { return info_; }
  const std::string& path() const { return info_.path; }
  uint64_t size() const { return info_.size; }

  /// Fills `out`. Throws kChanged if the file now ends before that.
  virtual void ReadAt(uint64_t offset, std::span<uint8_t> out) const = 0;
  /// The same into a new buffer, which kPadding readable bytes follow.
  virtual std::shared_ptr<arrow::Buffer> Read(uint64_t offset, size_t size) const;
  /// Whether the bytes read so far may differ from those at info().version. A store that cannot
  /// tell cheaply says true, which only makes readers check more.
  virtual bool MayHaveChanged() const = 0;
  /// Whether the path now leads to another file, or one of another size, rather than to this one
  /// with some bytes altered.
  virtual bool WasReplaced() const { return false; }
  /// For a file that MayHaveChanged(), perhaps only in its permissions or times. Calls `check`,
  /// unless it has returned true for this `part` since the version last changed.
  virtual void CheckOncePerVersion(uint64_t /*part*/, const std::function<bool()>& check) const {
    check();
  }
  /// Returns once any further write would give the file another version. Clocks are coarse.
  virtual void AwaitStableVersion() const {}
  /// Whether a read costs a round trip, so that reads should be few, large and concurrent.
  virtual bool remote() const { return false; }

 private:
  FileInfo info_;
};

/// The local disk or one object store. Thread-safe.
class FileSystem : public std::enable_shared_from_this<FileSystem> {
 public:
  virtual ~FileSystem() = default;

  /// Nullopt if nothing is there.
  virtual std::optional<FileInfo> Stat(const std::string& path) const = 0;
  /// What a folder holds directly, in any order.
  virtual std::vector<FileInfo> List(const std::string& folder) const = 0;
  virtual std::shared_ptr<const File> Open(const FileInfo& info, bool mmap) const = 0;
  /// Replaces `path` with the parts joined, all at once or not at all. Makes its folder.
  virtual void Publish(const std::string& path, std::span<const Bytes> parts) const = 0;
  /// A new file for `path`, or for another name in its folder; see io/output.h. By default it
  /// gathers in the local temporary folder, and goes to Publish() whole.
  virtual std::unique_ptr<Output> Create(const std::string& path) const;
  /// The same, starting with the file's content. By default that is copied.
  virtual std::unique_ptr<Output> Extend(const FileInfo& info) const;
  /// Needed only to replace, or to flush, a set of files.
  virtual void Remove(const std::string& path) const;
  /// One spelling for all the ways to write this path.
  virtual std::string Canonical(const std::string& path) const = 0;
};

/// The file system that `path` lies on.
std::shared_ptr<const FileSystem> FileSystemFor(const std::string& path,
                                                const StorageOptions& storage);

/// `storage` with its working folder filled in, for whoever will use relative paths later on.
StorageOptions Anchored(StorageOptions storage);
OpenOptions Anchored(OpenOptions options);

/// Null if no file is there.
std::shared_ptr<const File> OpenIfPresent(const std::string& path, const StorageOptions& storage);

/// The first `most` bytes, or all if there are fewer.
std::string ReadHead(const File& file, uint64_t most);

std::string JoinPath(const std::string& folder, const std::string& name);
std::string BaseName(const std::string& path);
/// "" for a bare name.
std::string FolderOf(const std::string& path);

}  // namespace recordmill
