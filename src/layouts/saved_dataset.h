#pragma once

// The folders of Arrow files that Hugging Face's `datasets` writes: by `save_to_disk`, and as the
// cache of `load_dataset`.

#include <optional>
#include <string>
#include <vector>

#include "io/file.h"

namespace recordmill {

/// Whether a folder has a side file of theirs. It needs no I/O, and may be wrong.
bool MayBeSavedDataset(const std::vector<FileInfo>& entries);

/// The shards of `options.split`, in order; nullopt if this is no such folder.
std::optional<std::vector<FileInfo>> FindSavedDataset(const FileSystem& system,
                                                      const std::string& folder,
                                                      const std::vector<FileInfo>& entries,
                                                      const OpenOptions& options);

}  // namespace recordmill
