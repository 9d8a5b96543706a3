#pragma once

#include <vector>

#include "contracts/source.h"
#include "formats/parquet/footer.h"
#include "recordmill/options.h"

namespace recordmill::pq {

/// The files as one table. Throws Error if they clash over a column that `options` asks for.
SourcePtr MakeSource(std::vector<Footer> files, const OpenOptions& options,
                     std::shared_ptr<SkipLog> skip_log);

}  // namespace recordmill::pq
