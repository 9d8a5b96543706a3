#pragma once

#include <string>

#include "recordmill/options.h"

namespace recordmill {

/// Reports shards that file names or metadata promise, but that are not there. Throws kNotFound,
/// or only warns under `missing_shards="skip"`. `cause` says which shards they are.
void ReportMissingShards(const OpenOptions& options, const std::string& path,
                         const std::string& cause);

}  // namespace recordmill
