#pragma once

// For data files that bear no mark of their own, and are known by the files beside them.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "contracts/format.h"

namespace recordmill {

/// The format whose Format::DataFileOf() claims the file, or null.
const Format* FormatByCompanions(const std::string& path, const OpenOptions& options);

/// `sources`, with its data file in place of each companion. A file that is named through several
/// of them, or by itself too, comes once.
std::vector<std::string> WithDataFiles(const std::vector<std::string>& sources,
                                       const OpenOptions& options);

/// For a path at which there is nothing: the data file of the pair that it is the prefix of.
std::optional<std::string> DataFileOfPrefix(const std::string& prefix, const OpenOptions& options);

/// Removes the files that are companions of another.
void DropCompanions(std::vector<FileInfo>& files, const OpenOptions& options);

/// Each format's Format::AdviceOn(), as sentences to append to a message.
std::string AdviceOn(const std::string& path, std::string_view head);

}  // namespace recordmill
