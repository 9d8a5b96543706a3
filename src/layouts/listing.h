#pragma once

// What the conventions for folders share: listing them, and telling which are data.

#include <string>
#include <vector>

#include "contracts/layout.h"
#include "io/file.h"
#include "io/side_files.h"

namespace recordmill {

/// Lists a folder that exists.
Folder ListFolder(const FileSystem& system, const std::string& path);

/// Whether a folder is no part of the data around it: its name starts with a dot, or with an
/// underscore and has no `=`, or it is marked as temporary or as a backup.
bool IsHiddenFolder(const std::string& path);

/// Those of `entries` that are folders, and not hidden.
std::vector<FileInfo> VisibleFolders(const std::vector<FileInfo>& entries);

/// The files among `entries`, and those at any depth of their visible folders, in natural order.
std::vector<FileInfo> FilesBelow(const FileSystem& system, const std::vector<FileInfo>& entries);

/// Returns `path` relative to the folder `base`, which contains it.
std::string RelativePath(const std::string& path, const std::string& base);

}  // namespace recordmill
