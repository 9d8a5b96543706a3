#pragma once

#include <optional>
#include <span>
#include <vector>

#include "contracts/source.h"
#include "recordmill/error.h"
#include "source/row_packer.h"

namespace recordmill {

/// A chunk of a columnar file, which is decoded as it is loaded.
struct DecodedChunk final : Chunk {
  /// A row's position among those held.
  int64_t Find(int64_t row) const {
    return rows.empty() ? row : std::ranges::lower_bound(rows, row) - rows.begin();
  }
  bool lost() const override { return damage.has_value(); }

  std::vector<int64_t> rows;      ///< The rows that are held, ascending. Empty if all are.
  std::vector<ArrayPtr> columns;  ///< Null for those that are packed.
  Buffer packed;                  ///< The columns that a RowPacker has packed.
  std::optional<Damage> damage;   ///< Set instead of the columns.
};

/// Source::Gather() for DecodedChunks with this schema, which `packer` has packed.
BatchPtr GatherDecoded(const std::shared_ptr<arrow::Schema>& schema, const RowPacker& packer,
                       std::span<const RowRef> rows);

}  // namespace recordmill
