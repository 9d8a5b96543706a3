#pragma once

#include <string>
#include <vector>

#include "contracts/format.h"

namespace recordmill {

struct ListedFile {
  std::string path;
  const Format* format = nullptr;  ///< Set where a folder's convention tells it.
  bool named = false;              ///< By the user, so that it cannot be a stray file.
  std::shared_ptr<const ShardContext> context{};
};

/// Returns the local files that a source stands for at this moment, in order. Unlike FindLayout()
/// it accepts a running job's output: no files yet, missing shards, or files too short to identify.
std::vector<ListedFile> ListSource(const std::string& source, const OpenOptions& options);

}  // namespace recordmill
