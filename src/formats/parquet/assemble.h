#pragma once

#include <span>

#include "columns/types.h"
#include "formats/parquet/group_reader.h"

namespace recordmill::pq {

/// Builds `rows` rows of a top-level field from the levels and values of its leaves, in order,
/// and uses those up. `type` is what MergedFields made of the field. Throws BadData.
ArrayPtr Assemble(const Footer& footer, const Node& field, const TypePtr& type, int64_t rows,
                  std::span<LeafRows> leaves);

}  // namespace recordmill::pq
