#pragma once

#include <cstdint>
#include <string>

#include "recordmill/options.h"

namespace recordmill {

/// Where a Source's values come from. It is the key under which results that are computed from
/// those values, such as their lengths, are cached beside the index.
struct Origin {
  /// Differs whenever a file may have changed, or an option that affects values has.
  uint64_t identity = 0;
  std::string index_folder;  ///< Not empty.
  StorageOptions storage;
};

}  // namespace recordmill
