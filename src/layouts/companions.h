#pragma once

// The files that belong with a shard: finding them, and telling a format by them if its data files
// have no magic number.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <span>
#include "contracts/format.h"

namespace recordmill {

/// Fills in Shard::companions with those of the format's companions that exist. A pipe has none.
void FindCompanions(std::span<Shard> shards, const Format& format, const StorageOptions& storage);

/// Returns the format whose Format::DataFileOf() claims the file, or null.
const Format* FormatByCompanions(const std::string& path, const OpenOptions& options);

/// Returns `sources` with each companion replaced by its data file. A data file that is named
/// through several companions, or by itself too, comes once.
std::vector<std::string> WithDataFiles(const std::vector<std::string>& sources,
                                       const OpenOptions& options);

/// For a path that does not exist, such as "corpus": returns "corpus.bin" if that has a companion.
std::optional<std::string> DataFileOfPrefix(const std::string& prefix, const OpenOptions& options);

/// Removes the files that are companions of another.
void DropCompanions(std::vector<FileInfo>& files, const OpenOptions& options);

/// Returns each format's Format::AdviceOn(), as sentences to append to a message.
std::string AdviceOn(const std::string& path, std::string_view head);

}  // namespace recordmill
