#pragma once

#include <span>

#include "format/format.h"

namespace recordmill {

/// Every format, in the order that detection tries them.
std::span<const Format* const> AllFormats();

/// What files are taken for when neither their content nor their names say anything.
const Format& FormatOfEmptyFiles();

/// The format that a file's name hints at, or null.
const Format* FormatByExtension(const std::string& path);

/// Notes, indexes and markers that lie among shards.
bool IsSideFile(const std::string& path);

/// The format of the record files among `entries`, or null. Judges by the few largest, since each
/// may cost a round trip.
const Format* FormatAmong(const FileSystem& system, const std::vector<FileInfo>& entries);

}  // namespace recordmill
