#pragma once

#include <string>
#include <vector>

#include "contracts/format.h"
#include "formats/registry.h"

namespace recordmill {

/// The path resolver: turns the user's files, folders and patterns into shards and their format. A
/// pipe becomes a shard with no file. The format stays null if there are only pipes and `options`
/// names none.
Layout FindLayout(const std::vector<std::string>& sources, const OpenOptions& options);

/// Returns the format of a file that starts with `head`, by its content or else by its name.
/// Returns null if it is empty and its name says nothing. Throws if it is not a record file.
const Format* IdentifyFormat(const std::string& path, std::string_view head, bool whole);

/// Throws for a payload or an option that the format does not have.
void CheckOptions(const Format& format, const OpenOptions& options);

}  // namespace recordmill
