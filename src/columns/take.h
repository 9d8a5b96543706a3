#pragma once

#include <span>

#include "columns/types.h"

namespace recordmill {

/// A row of one of several arrays or batches.
struct RowOf {
  int32_t part;
  int64_t row;
};

/// Copies rows of arrays of one type, any type, into a fresh array from the pool.
ArrayPtr TakeRows(const TypePtr& type, std::span<const arrow::ArrayData* const> parts,
                  std::span<const RowOf> rows);

/// Copies a whole array of `type`. The copy has no offset, and shares no buffer with the original.
ArrayPtr CopyArray(const TypePtr& type, const arrow::ArrayData& array);

/// Copies rows of batches that have the types of `schema` into a fresh batch.
BatchPtr TakeRows(const std::shared_ptr<arrow::Schema>& schema,
                  std::span<const arrow::RecordBatch* const> parts, std::span<const RowOf> rows);

}  // namespace recordmill
