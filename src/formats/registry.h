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

/// Whether a side file may be the data itself, where there is no other: a ".json" file, unless its
/// name is that of well-known metadata.
bool MayBeData(const std::string& path);

/// Whether a file that nobody named is left out beside other record files. That holds for a
/// secondary format, and for zstd, which is usually a packed copy of its neighbours.
bool IsSecondary(const Format& format, std::string_view head);

/// The format of the record files among `entries`, or null. Judges by the few largest, since each
/// may cost a round trip, and passes over secondary files.
const Format* FormatAmong(const FileSystem& system, const std::vector<FileInfo>& entries);

}  // namespace recordmill
