#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/bytes.h"
#include "io/file.h"

namespace recordmill {

/// A file that is written from front to back, and that readers see only once it is published.
/// Destroying it drops whatever is not published; after a failure nothing else may be done with
/// it. FileSystem::Create() and FileSystem::Extend() make one. One thread at a time.
class Output {
 public:
  virtual ~Output() = default;

  /// For appending: the first publication may only take the place of `existing`, unchanged. Null
  /// stands for no file. Without this call it replaces whatever is there. Call it before Write().
  virtual void Expect(const File* /*existing*/) {}

  virtual void Write(Bytes bytes) = 0;
  /// Does all the work of publishing that can run out of space, so that several files can be
  /// published together. The file will end in `trailer`, which later bytes replace. After the
  /// `last` call nothing more is written, and the output holds no buffer or descriptor.
  virtual void Stage(Bytes trailer, bool last) = 0;
  /// Puts what was staged at `path`, which is in the folder that the output was made for. If it
  /// was published under another name before, it moves.
  ///
  /// Stage() and Publish() throw kChanged rather than lose records, this output's or another's,
  /// because someone else has written the file since it was expected or last published.
  virtual void Publish(const std::string& path) = 0;
  /// Throws kChanged unless the file still holds what was last published.
  virtual void Confirm() const {}

  /// Ends a file that belongs to no set.
  void Commit(const std::string& path) {
    Stage({}, true);
    Publish(path);
  }
};

/// Throws kInvalidArgument if `path` is a folder, or is written like one.
void RefuseFolderName(const std::string& path, bool is_folder = false);

/// Writes the first `size` bytes of `from`.
void CopyInto(Output& out, const File& from, uint64_t size);

/// The local disk's Create() and Extend().
std::unique_ptr<Output> CreateLocalOutput(const std::string& path, const StorageOptions& storage);
std::unique_ptr<Output> ExtendLocalFile(const FileInfo& info, const StorageOptions& storage);

}  // namespace recordmill
