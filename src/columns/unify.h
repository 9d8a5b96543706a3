#pragma once

// Fits the batches that a writer is given, whose columns may differ, into one schema.

#include "columns/types.h"

namespace recordmill {

/// Returns the schema that holds batches of both, by the rules for writing in columns/merge.h.
/// Throws BadData if two columns of one name clash.
std::shared_ptr<arrow::Schema> UnifySchemas(const std::shared_ptr<arrow::Schema>& earlier,
                                            const arrow::Schema& later);

/// Returns `earlier`, with each fixed axis made varying whose size differs in `later`.
std::shared_ptr<arrow::Schema> LoosenAxes(const std::shared_ptr<arrow::Schema>& earlier,
                                          const arrow::Schema& later);

/// Converts a batch to `schema`: reorders and casts its columns, and fills missing ones with nulls.
/// Throws BadData if that would lose a value or a column.
BatchPtr Conform(const BatchPtr& batch, const std::shared_ptr<arrow::Schema>& schema);

}  // namespace recordmill
