#pragma once

#include <span>

#include "contracts/format.h"

namespace recordmill {

/// Every format, in the order that detection tries them.
std::span<const Format* const> AllFormats();

/// Throws, listing the formats, for an unknown name.
const Format& FormatNamed(const std::string& name);

/// What files are taken for when neither their content nor their names say anything.
const Format& FormatOfEmptyFiles();

/// The format that a file's name hints at, or null.
const Format* FormatByExtension(const std::string& path);

/// Whether a file is named like the notes, indexes and markers that lie among shards of any format.
bool IsSideFile(const std::string& path);
/// Whether a file is named like a companion or a side file of this format.
bool IsSideFileOf(const Format& format, const std::string& path);

/// Whether a side file may be the data itself, where there is no other: a ".json" file, unless its
/// name is that of well-known metadata.
bool MayBeData(const std::string& path);

/// Where a folder or a pattern has files of several formats, those that come first here are the
/// data, and the others are left out. Two formats of one precedence are an error.
enum class Precedence {
  kFirst,      ///< The formats of the first release, but for event files.
  kEvents,     ///< Event files.
  kSecondary,  ///< JSON Lines, and any of the above inside zstd.
  kLater,      ///< Every other format, so that knowing one more never changes what a folder is.
  kArchives,   ///< Tars, which often lie beside the files that were unpacked from them.
};

/// Returns the precedence of a file in this format that starts with `head`.
Precedence PrecedenceOf(const Format& format, std::string_view head = {});

/// Whether a file that nobody named gives way to both kFirst and kEvents.
bool IsSecondary(const Format& format, std::string_view head);

/// The format of the record files among `entries`, or null. Judges by the few largest, since each
/// may cost a round trip, and passes over secondary files.
const Format* FormatAmong(const FileSystem& system, const std::vector<FileInfo>& entries);

}  // namespace recordmill
