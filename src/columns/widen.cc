#include "columns/widen.h"

#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>

#include "base/fail.h"
#include "columns/null_array.h"

namespace recordmill {
namespace {

using Id = arrow::Type;
using FieldPtr = std::shared_ptr<arrow::Field>;

ArrayPtr WidenLeaves(const ArrayPtr& array, const TypePtr& type) {
  arrow::compute::ExecContext context(ArrowPool());
  const auto cast =
      arrow::compute::Cast(array, type, arrow::compute::CastOptions::Safe(), &context);
  if (cast.ok()) return cast->array();
  throw BadData(Kind::kSchema,
                fmt::format("its {} does not fit the {} that the column has elsewhere: {}",
                            TypeName(array->type), TypeName(type), cast.status().message()));
}

/// The offsets that a list of fixed size would have as one that varies.
std::shared_ptr<arrow::Buffer> ExplicitOffsets(const arrow::ArrayData& list) {
  const int64_t size = AxisSize(*list.type);
  Buffer offsets;
  for (int64_t row = 0; row <= list.offset + list.length; ++row) offsets.Push(row * size);
  return offsets.Finish();
}

}  // namespace

ArrayPtr WidenArray(const ArrayPtr& array, const TypePtr& type) {
  if (array->type->Equals(*type)) return array;
  if (array->type->id() == Id::NA) return NullArray(type, array->length);
  if (type->num_fields() == 0) return WidenLeaves(array, type);

  ArrayPtr wide = array->Copy();
  wide->type = type;
  if (type->id() != Id::STRUCT) {
    if (array->type->id() != type->id()) wide->buffers.push_back(ExplicitOffsets(*array));
    wide->child_data[0] = WidenArray(array->child_data[0], type->field(0)->type());
    return wide;
  }
  const auto& stored = static_cast<const arrow::StructType&>(*array->type);
  wide->child_data.clear();
  for (const FieldPtr& member : type->fields()) {
    const std::vector<int> places = stored.GetAllFieldIndices(member->name());
    wide->child_data.push_back(places.empty()
                                   ? NullArray(member->type(), array->offset + array->length)
                                   : WidenArray(array->child_data[places[0]], member->type()));
  }
  return wide;
}

}  // namespace recordmill
