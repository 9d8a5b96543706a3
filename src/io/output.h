#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/bytes.h"
#include "io/file.h"

namespace recordmill {

/// A file that is written from front to back, and that readers see only once it is published.
/// FileSystem::Create() and FileSystem::Extend() make one. Only one thread may use it at a time.
///
/// The calls come in this order: Write() any number of times, Stage(), Publish(). That may repeat
/// until Stage() is told that it is the last. Destroying an output drops the unpublished bytes.
/// After any call has thrown, the output may only be destroyed.
class Output {
 public:
  virtual ~Output() = default;

  /// An appending writer calls this before Write(). The first Publish() then succeeds only if the
  /// path still holds `existing` unchanged, or no file if that is null. Without this call,
  /// Publish() replaces whatever is there.
  virtual void Expect(const File* /*existing*/) {}

  virtual void Write(Bytes bytes) = 0;
  /// Does the part of publishing that can run out of disk space, so that a writer can stage all its
  /// files before it publishes any. The published file will end in `trailer`, such as a footer,
  /// which the next Write() replaces. After the `last` call, the output holds no buffer or
  /// descriptor.
  virtual void Stage(Bytes trailer, bool last) = 0;
  /// Makes the staged bytes visible at `path`, which must be in the folder that the output was made
  /// for. A file that was published under another name before is moved.
  ///
  /// Stage() and Publish() throw kChanged if someone else has written the file since Expect() or
  /// the last Publish(). Going on would lose the records of one of the two writers.
  virtual void Publish(const std::string& path) = 0;
  /// Throws kChanged unless the file still holds what was last published.
  virtual void Confirm() const {}

  /// Stages and publishes in one step, for a file that is not part of a set.
  void Commit(const std::string& path) {
    Stage({}, true);
    Publish(path);
  }
};

/// Throws kInvalidArgument if `path` is a folder, or is spelt like one.
void RefuseFolderName(const std::string& path, bool is_folder = false);

/// Copies the first `size` bytes of `from` to `out`.
void CopyInto(Output& out, const File& from, uint64_t size);

/// These implement Create() and Extend() for the local disk.
std::unique_ptr<Output> CreateLocalOutput(const std::string& path, const StorageOptions& storage);
std::unique_ptr<Output> ExtendLocalFile(const FileInfo& info, const StorageOptions& storage);

}  // namespace recordmill
