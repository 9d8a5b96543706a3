#pragma once

#include <memory>
#include <vector>

#include "packing/plan.h"
#include "packing/row_filler.h"

namespace recordmill::packing {

/// The rows of `plan`. `source` has the documents, with one column for each of `columns`.
SourcePtr MakePackedSource(const SourcePtr& source, Plan plan, std::vector<PackedColumn> columns);

}  // namespace recordmill::packing
