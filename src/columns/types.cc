#include "columns/types.h"

#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>

#include "base/fail.h"
#include "base/parse_number.h"
#include "recordmill/description.h"
#include "recordmill/options.h"

namespace recordmill {
namespace {

constexpr const char* kSparseDim = "sparse_dim";
constexpr const char* kValues = "recordmill_values";

int64_t OffsetRows(const Buffer& offsets) {
  return static_cast<int64_t>(offsets.size() / sizeof(int64_t)) - 1;
}

std::string ElementName(const arrow::DataType& type) {
  if (arrow::is_floating(type.id())) return fmt::format("float{}", type.bit_width());
  if (arrow::is_string(type.id())) return "str";
  if (arrow::is_base_binary_like(type.id())) return "bytes";
  return type.ToString();
}

}  // namespace

bool IsAxis(const arrow::DataType& type) {
  return type.id() == arrow::Type::LIST || type.id() == arrow::Type::LARGE_LIST ||
         type.id() == arrow::Type::FIXED_SIZE_LIST;
}

int64_t AxisSize(const arrow::DataType& list) {
  if (list.id() != arrow::Type::FIXED_SIZE_LIST) return Feature::kVarying;
  return static_cast<const arrow::FixedSizeListType&>(list).list_size();
}

TypePtr ShapedType(TypePtr element, std::span<const int64_t> shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    element = shape[axis] == Feature::kVarying
                  ? arrow::large_list(std::move(element))
                  : arrow::fixed_size_list(std::move(element), static_cast<int32_t>(shape[axis]));
  }
  return element;
}

TypePtr ElementType(const TypePtr& type) {
  return IsAxis(*type) ? ElementType(type->field(0)->type()) : type;
}

std::vector<int64_t> ShapeOf(const TypePtr& type) {
  std::vector<int64_t> shape;
  for (const arrow::DataType* at = type.get(); IsAxis(*at); at = at->field(0)->type().get()) {
    shape.push_back(AxisSize(*at));
  }
  return shape;
}

std::string TypeName(const TypePtr& type) {
  std::vector<std::string> axes;
  for (const int64_t size : ShapeOf(type)) {
    axes.push_back(size == Feature::kVarying ? "?" : std::to_string(size));
  }
  const std::string element = ElementName(*ElementType(type));
  return axes.empty() ? element : fmt::format("{}[{}]", element, fmt::join(axes, ", "));
}

std::shared_ptr<arrow::Field> SparseField(std::string name, const TypePtr& value, int64_t dim,
                                          bool nullable) {
  const TypePtr entry =
      arrow::struct_({arrow::field("index", arrow::int64()), arrow::field("value", value)});
  return arrow::field(std::move(name), arrow::large_list(arrow::large_list(entry)), nullable,
                      arrow::key_value_metadata({kSparseDim}, {std::to_string(dim)}));
}

std::optional<int64_t> SparseDim(const arrow::Field& field) {
  const int at = field.metadata() ? field.metadata()->FindKey(kSparseDim) : -1;
  if (at < 0) return std::nullopt;
  // The mark may come from a file, so check that the rest agrees with it.
  const TypePtr entry = ElementType(field.type());
  const int64_t dim = ParseNumber<int64_t>(field.metadata()->value(at)).value_or(-1);
  if (dim < 0 || ShapeOf(field.type()).size() != 2 || entry->num_fields() != 2) return std::nullopt;
  return dim;
}

std::shared_ptr<arrow::Field> JsonTextField(std::string name, bool nullable) {
  return arrow::field(std::move(name), arrow::large_utf8(), nullable,
                      arrow::key_value_metadata({kValues}, {"json"}));
}

bool IsJsonText(const arrow::Field& field) {
  const int at = field.metadata() ? field.metadata()->FindKey(kValues) : -1;
  return at >= 0 && field.metadata()->value(at) == "json" && arrow::is_string(field.type()->id());
}

std::string DescribeType(const arrow::Field& field) {
  if (IsJsonText(field)) return "json";
  const std::optional<int64_t> dim = SparseDim(field);
  if (!dim) return TypeName(field.type());
  return fmt::format("sparse {}[?, {}]", TypeName(ElementType(field.type())->field(1)->type()),
                     *dim);
}

std::vector<int> FindColumns(const arrow::Schema& schema, const std::vector<std::string>& names,
                             const std::string& path) {
  std::vector<int> columns;
  std::vector<bool> taken(schema.num_fields());
  for (const std::string& name : names) {
    const int column = schema.GetFieldIndex(name);
    if (column < 0) {
      Fail(Kind::kInvalidArgument, {path}, "no column '{}'; the columns are: {}", name,
           ListNames(schema.field_names(), 200));
    }
    if (taken[column]) WrongCall("column '{}' is named twice", name);
    taken[column] = true;
    columns.push_back(column);
  }
  return columns;
}

std::shared_ptr<arrow::Schema> SelectFields(const arrow::Schema& schema,
                                            std::span<const int> columns) {
  arrow::FieldVector fields;
  for (const int column : columns) fields.push_back(schema.field(column));
  return arrow::schema(std::move(fields), schema.metadata());
}

Buffer PackBits(Bytes flags) {
  Buffer bits = Buffer::Zeros(CeilDiv<size_t>(flags.size(), 8));
  size_t at = 0;
  for (; at + 8 <= flags.size(); at += 8) {
    // The product moves each byte's low bit into the top byte.
    bits.data()[at / 8] = (Load<uint64_t>(&flags[at]) * 0x0102040810204080ULL) >> 56;
  }
  for (; at < flags.size(); ++at) bits.data()[at / 8] |= flags[at] << (at % 8);
  return bits;
}

ArrayPtr NumberArray(TypePtr type, Buffer values) {
  const bool boolean = type->id() == arrow::Type::BOOL;
  const auto rows = static_cast<int64_t>(values.size()) / (boolean ? 1 : type->byte_width());
  if (boolean) values = PackBits(values.bytes());
  return std::make_shared<arrow::ArrayData>(std::move(type), rows,
                                            arrow::BufferVector{nullptr, values.Finish()}, 0);
}

ArrayPtr BytesArray(TypePtr type, Buffer offsets, Buffer bytes) {
  const int64_t rows = OffsetRows(offsets);
  return arrow::ArrayData::Make(std::move(type), rows, {nullptr, offsets.Finish(), bytes.Finish()},
                                0);
}

ArrayPtr ListArray(Buffer offsets, ArrayPtr items) {
  const int64_t rows = OffsetRows(offsets);
  TypePtr type = arrow::large_list(items->type);
  return arrow::ArrayData::Make(std::move(type), rows, {nullptr, offsets.Finish()},
                                {std::move(items)}, 0);
}

ArrayPtr FixedListArray(int64_t rows, int64_t size, ArrayPtr items) {
  TypePtr type = arrow::fixed_size_list(items->type, static_cast<int32_t>(size));
  return arrow::ArrayData::Make(std::move(type), rows, {nullptr}, {std::move(items)}, 0);
}

ArrayPtr WithPresence(ArrayPtr array, Bytes present) {
  int64_t nulls = array->length;
  for (const uint8_t flag : present) nulls -= flag;
  if (nulls > 0) array->buffers[0] = PackBits(present).Finish();
  array->null_count = nulls;
  return array;
}

int64_t ListOffset(const arrow::ArrayData& list, int64_t row) {
  if (list.type->id() == arrow::Type::FIXED_SIZE_LIST) {
    return (list.offset + row) *
           static_cast<const arrow::FixedSizeListType&>(*list.type).list_size();
  }
  return arrow::offset_bit_width(list.type->id()) == 64 ? list.GetValues<int64_t>(1)[row]
                                                        : list.GetValues<int32_t>(1)[row];
}

Bytes BytesAt(const arrow::ArrayData& array, int64_t row) {
  const int64_t start = ListOffset(array, row);
  return {array.GetValues<uint8_t>(2, start),
          static_cast<size_t>(ListOffset(array, row + 1) - start)};
}

ArrayPtr FirstValidRow(const ArrayPtr& array) {
  for (int64_t row = 0; row < array->length; ++row) {
    if (array->IsValid(row)) return array->Slice(row, 1);
  }
  return nullptr;
}

BatchPtr MakeBatch(std::shared_ptr<arrow::Schema> schema, size_t rows,
                   std::vector<ArrayPtr> columns) {
  return arrow::RecordBatch::Make(std::move(schema), static_cast<int64_t>(rows),
                                  std::move(columns));
}

}  // namespace recordmill
