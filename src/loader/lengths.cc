#include "loader/lengths.h"

#include <arrow/util/float16.h>

#include <cmath>
#include <map>

#include "source/gather.h"

namespace recordmill {
namespace {

/// NaN stands for a row that has no length.
using LengthReader = double (*)(const arrow::ArrayData& column, int64_t row);

/// An absent list has no items.
double CountItems(const arrow::ArrayData& column, int64_t row) {
  return static_cast<double>(ListOffset(column, row + 1) - ListOffset(column, row));
}

double CountFixedBytes(const arrow::ArrayData& column, int64_t /*row*/) {
  return column.type->byte_width();
}

template <typename T>
double ReadNumber(const arrow::ArrayData& column, int64_t row) {
  return column.IsValid(row) ? static_cast<double>(column.GetValues<T>(1)[row]) : NAN;
}

LengthReader ReaderFor(const arrow::Field& field) {
  using arrow::Type;
  const std::map<Type::type, LengthReader> others = {
      {Type::INT8, ReadNumber<int8_t>},
      {Type::UINT8, ReadNumber<uint8_t>},
      {Type::INT16, ReadNumber<int16_t>},
      {Type::UINT16, ReadNumber<uint16_t>},
      {Type::INT32, ReadNumber<int32_t>},
      {Type::UINT32, ReadNumber<uint32_t>},
      {Type::INT64, ReadNumber<int64_t>},
      {Type::UINT64, ReadNumber<uint64_t>},
      {Type::FLOAT, ReadNumber<float>},
      {Type::HALF_FLOAT, ReadNumber<arrow::util::Float16>},
      {Type::DOUBLE, ReadNumber<double>},
      {Type::FIXED_SIZE_BINARY, CountFixedBytes},
      {Type::MAP, CountItems}};
  if (!HadUnitLengths(field.type())) return CountItems;
  if (const auto found = others.find(field.type()->id()); found != others.end()) {
    return found->second;
  }
  WrongCall(
      "column '{}' holds {}, which has no length; `length` must name a column of lists, text or "
      "bytes, or of numbers that are the lengths",
      field.name(), TypeName(field.type()));
}

[[noreturn]] void RefuseLength(const Source& source, int64_t row, const std::string& column,
                               double length, int64_t most) {
  const RowLocation at = source.Locate(row);
  const Location where{at.file, at.offset, at.record};
  if (std::isnan(length)) {
    Fail(Kind::kSchema, where,
         "'{}' has no value here, so the record's length is unknown; filter such records out, or "
         "declare a default",
         column);
  }
  if (length < 0) Fail(Kind::kSchema, where, "'{}' is {} here, which is no length", column, length);
  Fail(Kind::kInvalidArgument, where, "'{}' has length {} here, over max_tokens={}", column, length,
       most);
}

}  // namespace

bool HadUnitLengths(const TypePtr& type) {
  return ShapeOf(type).empty() && !arrow::is_base_binary_like(type->id());
}

std::vector<uint32_t> MeasureLengths(const Source& source, const std::string& column,
                                     int64_t most) {
  const std::shared_ptr<arrow::Schema> schema = source.schema();
  const LengthReader read = ReaderFor(*schema->field(FindColumns(*schema, {column})[0]));
  std::vector<uint32_t> lengths(source.num_rows(), kLostLength);
  ScanChunks(*source.Select({column}), [&](int64_t first, const Gathered& part) {
    const ArrayPtr values = part.batch->column_data(0);
    part.ForEachRow([&](int64_t row, int64_t asked) {
      const double length = read(*values, row);
      const bool fits = length >= 0 && length <= static_cast<double>(most);
      if (!fits) RefuseLength(source, first + asked, column, length, most);
      lengths[first + asked] = static_cast<uint32_t>(std::ceil(length));
    });
  });
  return lengths;
}

}  // namespace recordmill
