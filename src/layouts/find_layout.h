#pragma once

#include <string>
#include <vector>

#include "contracts/format.h"
#include "formats/registry.h"

namespace recordmill {

/// Turns what the user named into files and their format. Pipes become shards with no file; the
/// format stays null if there are only those and `options` names none.
Layout FindLayout(const std::vector<std::string>& sources, const OpenOptions& options);

/// The format of a file that starts with `head`: by content or, failing that, by its name.
/// Null if it is empty and its name says nothing. Throws if it is no record file.
const Format* IdentifyFormat(const std::string& path, std::string_view head, bool whole);

/// Throws for a payload or an option that the format does not have.
void CheckOptions(const Format& format, const OpenOptions& options);

}  // namespace recordmill
