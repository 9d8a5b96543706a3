#pragma once

#include <set>
#include <string>
#include <vector>

#include "recordmill/options.h"

namespace recordmill {

/// Gives each file a label, such as the name of a training run. The label is the path of the file's
/// folder, relative to the deepest folder that holds all the sources. That root depends only on the
/// sources, so labels do not change when files are added.
class FolderLabels {
 public:
  /// Each source is a file, a folder or a pattern. `files` are the files found so far: they tell
  /// which URLs are files without a request.
  FolderLabels(const std::vector<std::string>& sources, const std::set<std::string>& files,
               const StorageOptions& storage);

  /// Returns "." for a file that lies in the root itself.
  std::string Of(const std::string& file) const;

 private:
  StorageOptions storage_;
  std::vector<std::string> root_;  // The parts of the root's absolute path.
};

}  // namespace recordmill
