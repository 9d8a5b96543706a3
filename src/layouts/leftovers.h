#pragma once

// The files that jobs, downloads and editors leave among shards.

#include <set>
#include <string>
#include <vector>

#include "io/file.h"

namespace recordmill {

/// Whether a name ends as those of temporary files, backups and checksums do.
bool HasLeftoverEnding(std::string_view name);

/// Whether it is the name under which Hugging Face's `datasets` keeps the result of one step.
bool IsCachedStep(const std::string& name);

/// Removes from `files` what its name, or its being empty, shows not to be a shard:
///
/// - a name with such an ending, or of a cached step;
/// - one that starts with an underscore, unless it ends like a shard of a format that allows that;
/// - an empty marker, which is named like no shard;
/// - a shard's name with any other ending added. Those are returned, for the caller to warn of.
///
/// With `keep_some`, files that may hold records stay if no other file would be left, since the
/// user must have meant them.
std::set<std::string> DropLeftovers(std::vector<FileInfo>& files, bool keep_some);

/// Returns a file's name without its digits. The shards of one set all have the same pattern.
std::string NamePattern(const std::string& path);

}  // namespace recordmill
