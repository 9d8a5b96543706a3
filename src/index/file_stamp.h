#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/file.h"

namespace recordmill {

class IndexStorage;

/// Ties a stored result, such as an index, to the content of the file that it came from.
///
/// A remote file has the same version on every machine. A local file does not: its inode may differ
/// from mount to mount, and a copy has another change time too.
///
/// So a stamp with the local file's own inode holds only if its size and both its times are the
/// same. A stamp with another inode holds if the size and the modification time are the same, and
/// so are three samples of the content: from the start, the middle and the end.
///
/// The samples are read only when they are needed. Only one thread may use an object at a time.
class FileStamp {
 public:
  /// `file` must outlive this object.
  explicit FileStamp(const File& file) : file_(&file) {}

  /// The text to store with the result.
  std::string Text();
  /// Whether a result that was stored with that text holds for the file.
  bool Matches(std::string_view stored);
  /// Like Matches(), for a text that more follows after a space. Removes it from `stored`.
  bool TakeMatching(std::string_view& stored);

  /// The name of the result in `storage`, without an extension. `variant` tells apart the results
  /// for one file. In a folder that machines may share, it does not depend on a local file's path.
  std::string NameIn(const IndexStorage& storage, const std::string& variant);

 private:
  std::string SizeAndTime() const;
  /// The start of a local file's text: all that stays the same on another mount.
  std::string PortablePart();

  const File* file_;
  std::optional<uint64_t> samples_hash_;
};

}  // namespace recordmill
