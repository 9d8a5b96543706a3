#include "loader/fill.h"

#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/type_traits.h>
#include <arrow/util/bitmap_reader.h>

#include <bit>

#include "base/fail.h"

namespace recordmill {
namespace {

/// Visits only the nulls, 64 rows at a time, so a column with few of them costs next to nothing.
template <typename Word>
void WriteOverNulls(const arrow::ArrayData& column, uint64_t bits) {
  auto* const values = const_cast<Word*>(column.GetValues<Word>(1));
  arrow::internal::BitmapUInt64Reader validity(column.buffers[0]->data(), column.offset,
                                               column.length);
  for (int64_t first = 0; first < column.length; first += 64) {
    uint64_t nulls = ~validity.NextWord();
    if (const int64_t rows = column.length - first; rows < 64) nulls &= (uint64_t{1} << rows) - 1;
    for (; nulls != 0; nulls &= nulls - 1) {
      values[first + std::countr_zero(nulls)] = static_cast<Word>(bits);
    }
  }
}

}  // namespace

NullFiller::NullFiller(const arrow::Schema& schema,
                       const std::map<std::string, std::shared_ptr<arrow::Scalar>>& fill) {
  arrow::FieldVector fields = schema.fields();
  for (const auto& [name, number] : fill) {
    const int index = schema.GetFieldIndex(name);
    if (index < 0) WrongCall("fill names '{}', but there is no such column", name);
    const arrow::DataType& type = *fields[index]->type();
    if (!arrow::is_numeric(type.id()) || !number || !number->is_valid ||
        !number->type->Equals(type)) {
      WrongCall("the fill for column '{}' must be a number of that column's type, which is {}",
                name, type.ToString());
    }
    const std::string_view bytes =
        static_cast<const arrow::internal::PrimitiveScalarBase&>(*number).view();
    std::memcpy(&columns_.emplace_back(Column{index, 0}).bits, bytes.data(), bytes.size());
    fields[index] = fields[index]->WithNullable(false);
  }
  schema_ = arrow::schema(std::move(fields), schema.metadata());
}

BatchPtr NullFiller::Apply(const arrow::RecordBatch& batch) const {
  std::vector<ArrayPtr> arrays = batch.column_data();
  for (const auto& [index, bits] : columns_) {
    const arrow::ArrayData& column = *arrays[index];
    if (column.GetNullCount() == 0) continue;
    switch (column.type->byte_width()) {
      case 1:
        WriteOverNulls<uint8_t>(column, bits);
        break;
      case 2:
        WriteOverNulls<uint16_t>(column, bits);
        break;
      case 4:
        WriteOverNulls<uint32_t>(column, bits);
        break;
      default:
        WriteOverNulls<uint64_t>(column, bits);
    }
    arrays[index] = arrow::ArrayData::Make(column.type, column.length, {nullptr, column.buffers[1]},
                                           0, column.offset);
  }
  return MakeBatch(schema_, batch.num_rows(), std::move(arrays));
}

}  // namespace recordmill
