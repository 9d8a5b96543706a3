#pragma once

#include <memory>

#include "contracts/format.h"

namespace recordmill {

/// Applies `on_error` and `max_errors`.
std::shared_ptr<SkipLog> MakeSkipLog(const OpenOptions& options);

/// Throws if a shard is a pipe.
void RequireFiles(const Layout& layout);

/// The layout's rows, with the columns that `options` ask for. `sources` are as for IndexShards().
SourcePtr OpenLayout(const Layout& layout, const OpenOptions& options,
                     const std::shared_ptr<SkipLog>& skip_log,
                     const std::vector<std::string>& sources = {});

}  // namespace recordmill
