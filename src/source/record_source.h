#pragma once

#include <memory>

#include "contracts/format.h"

namespace recordmill {

/// Returns the shards of `layout`, whose format is a RecordFormat, as one Source with every stored
/// column. It joins the format's Framing, the Decoder of `payload`, and the index. `sources` are as
/// for IndexShards().
SourcePtr OpenRecordSource(const Layout& layout, std::unique_ptr<PayloadFormat> payload,
                           const OpenOptions& options, const std::shared_ptr<SkipLog>& skip_log,
                           const std::vector<std::string>& sources = {});

}  // namespace recordmill
