#pragma once

#include <span>
#include <vector>

#include "formats/parquet/footer.h"

namespace parquet::arrow {
struct SchemaManifest;
}

namespace recordmill::pq {

/// Works out again what is nullable in a field, now that more is known of its leaves' `levels`.
void Restate(Node& node, std::span<const LevelSet> levels);

/// One file's top-level fields, from libparquet's reading of its schema. `levels` has, for each
/// leaf, the levels that may occur in it; they decide what is nullable. Throws BadData.
std::vector<Node> MakeNodes(const parquet::arrow::SchemaManifest& manifest,
                            std::span<const LevelSet> levels);

}  // namespace recordmill::pq
