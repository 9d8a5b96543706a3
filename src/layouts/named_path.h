#pragma once

#include <string>
#include <vector>

#include "io/file.h"

namespace recordmill {

/// What one of the user's paths names. Opening and following both start from this.
struct NamedPath {
  enum Kind {
    kFile,  ///< Or a pipe.
    kFolder,
    kShardSet,  ///< `name@8`.
    kPattern,
    kNothing,
  };
  Kind kind;
  std::vector<FileInfo> files{};  ///< The file, or those shards of the set that exist, in order.
};

/// A path that exists is taken literally, whatever characters it has.
NamedPath ResolvePath(const FileSystem& system, const std::string& path);

}  // namespace recordmill
