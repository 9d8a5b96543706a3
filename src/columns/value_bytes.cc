#include "columns/value_bytes.h"

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "columns/types.h"

namespace recordmill {
namespace {

/// Of the rows [begin, end).
int64_t ValueBytes(const arrow::ArrayData& array, int64_t begin, int64_t end) {
  const arrow::Type::type id = array.type->id();
  if (begin == end) return 0;
  if (id == arrow::Type::BOOL) return end - begin;
  if (arrow::is_base_binary_like(id)) return ListOffset(array, end) - ListOffset(array, begin);
  if (arrow::is_list_like(id)) {
    return ValueBytes(*array.child_data[0], ListOffset(array, begin), ListOffset(array, end));
  }
  if (id != arrow::Type::STRUCT) return (end - begin) * std::max(array.type->byte_width(), 0);
  int64_t bytes = 0;
  for (const ArrayPtr& member : array.child_data) {
    bytes += ValueBytes(*member, array.offset + begin, array.offset + end);
  }
  return bytes;
}

}  // namespace

int64_t ValueBytes(const arrow::RecordBatch& batch) {
  int64_t bytes = 0;
  for (const ArrayPtr& column : batch.column_data())
    bytes += ValueBytes(*column, 0, column->length);
  return bytes;
}

}  // namespace recordmill
