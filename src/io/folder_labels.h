#pragma once

#include <set>
#include <string>
#include <vector>

#include "recordmill/options.h"

namespace recordmill {

/// Names a file's folder by its path below the deepest folder that holds all the sources. That
/// depends on the sources alone, so names stay as they are while files are added.
class FolderLabels {
 public:
  /// Sources are files, folders or patterns. `files` are those found so far, which spares asking
  /// an object store what each URL is.
  FolderLabels(const std::vector<std::string>& sources, const std::set<std::string>& files,
               const StorageOptions& storage);

  /// "." for the shared folder itself.
  std::string Of(const std::string& file) const;

 private:
  StorageOptions storage_;
  std::vector<std::string> root_;
};

}  // namespace recordmill
