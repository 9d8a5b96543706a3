#pragma once

#include <vector>

#include "contracts/source.h"
#include "formats/arrow/listing.h"

namespace recordmill::ipc {

/// The files as one table. Throws for a column that `options` ask for, but that cannot be read.
SourcePtr MakeSource(std::vector<Listing> files, const OpenOptions& options,
                     std::shared_ptr<SkipLog> skip_log);

}  // namespace recordmill::ipc
