#pragma once

#include <memory>

#include "contracts/source.h"
#include "formats/tokens/table.h"

namespace recordmill::tokens {

/// The table's documents, as the column `input_ids`.
SourcePtr MakeSource(std::shared_ptr<const TokenTable> table, std::shared_ptr<SkipLog> skip_log);

}  // namespace recordmill::tokens
