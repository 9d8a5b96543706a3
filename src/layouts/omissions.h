#pragma once

// Warnings of rows that a folder's files leave out or repeat.

#include <span>
#include <vector>

#include "contracts/format.h"

namespace recordmill {

/// Warns if the folders, which are not read, have files that are named like `format`'s or like
/// `shards`. Looks into only so many, since each may cost a round trip.
void WarnOfDataBelow(const FileSystem& system, const std::string& source,
                     const std::vector<FileInfo>& folders, const Format& format,
                     std::span<const Shard> shards);

/// Warns that several splits are read as one data set, if there are several.
void WarnOfSplits(const std::string& source, const std::vector<std::string>& splits);

/// Warns if shards that a pattern has found below `base` belong to a table with a log.
void WarnOfTablesAround(const FileSystem& system, const std::string& base,
                        std::span<const Shard> shards);

/// Warns if two shards are one file, or seem to be a file and its copy or its next version.
void WarnOfRepeats(std::span<const Shard> shards);

}  // namespace recordmill
