#pragma once

#include <arrow/type_fwd.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "columns/types.h"

namespace recordmill {

/// Puts numbers in the place of nulls, as LoaderOptions::fill asks. Thread-safe.
class NullFiller {
 public:
  /// Throws Error unless each name is that of a number column with its scalar's type.
  NullFiller(const arrow::Schema& schema,
             const std::map<std::string, std::shared_ptr<arrow::Scalar>>& fill);

  /// Of the filled batches.
  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }

  /// Writes into the batch's own buffers, so the batch itself must not be used afterwards.
  BatchPtr Apply(const arrow::RecordBatch& batch) const;

 private:
  struct Column {
    int index;
    uint64_t bits;  // Of the number, in as many low bytes as its type has.
  };

  std::vector<Column> columns_;
  std::shared_ptr<arrow::Schema> schema_;
};

}  // namespace recordmill
