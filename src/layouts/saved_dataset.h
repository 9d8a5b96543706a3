#pragma once

// The folders of Arrow files that Hugging Face's `datasets` writes: by `save_to_disk`, and as the
// cache of `load_dataset`.

#include <optional>
#include <string>
#include <vector>
#include "contracts/layout.h"

namespace recordmill {

inline constexpr const char* kDictFile = "dataset_dict.json";
inline constexpr const char* kStateFile = "state.json";
inline constexpr const char* kInfoFile = "dataset_info.json";

/// A FolderConvention, whose markers are those three files. Other programs use these names too.
std::optional<Layout> ReadSavedDataset(const Folder& folder, const OpenOptions& options);

}  // namespace recordmill
