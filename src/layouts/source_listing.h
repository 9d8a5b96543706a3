#pragma once

#include <string>
#include <vector>

#include "contracts/format.h"

namespace recordmill {

struct ListedFile {
  std::string path;
  const Format* format = nullptr;  ///< Set where a folder's convention tells it.
  bool named = false;              ///< By the user, so that it cannot be a stray file.
};

/// The local files that a source stands for at this moment, in order. Unlike FindLayout() it takes
/// a job as it finds it: no files yet, a set with shards missing, files too short to tell.
std::vector<ListedFile> ListSource(const std::string& source, const OpenOptions& options);

}  // namespace recordmill
