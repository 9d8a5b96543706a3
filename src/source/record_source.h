#pragma once

#include <memory>

#include "contracts/format.h"

namespace recordmill {

/// The files of `layout` as one Source, with every stored column: a Framing, a Decoder and the
/// index, joined. `format` outlives it.
SourcePtr OpenRecordSource(const RecordFormat& format, const Layout& layout,
                           const OpenOptions& options, const std::shared_ptr<SkipLog>& skip_log,
                           const std::vector<std::string>& sources = {});

}  // namespace recordmill
