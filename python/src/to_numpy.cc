#include "to_numpy.h"

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bit_util.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <array>
#include <cstring>
#include <span>

#include "plain_values.h"
#include "recordmill/description.h"
#include "recordmill/images.h"
#include "recordmill/inner_field.h"

namespace recordmill::python {
namespace {

using arrow::ArrayData;
using arrow::Type;
using ArrayPtr = std::shared_ptr<ArrayData>;
using Shape = std::vector<npy_intp>;

nb::object Checked(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

void CheckSignalsAt(int64_t row) {
  if (row % 1024 == 1023 && PyErr_CheckSignals() != 0) throw nb::python_error();
}

/// Returns NumPy's code for a number type, or -1 for any other type.
int NumpyType(Type::type id) {
  static constexpr std::pair<Type::type, int> kTypes[] = {
      {Type::INT64, NPY_INT64},   {Type::FLOAT, NPY_FLOAT32}, {Type::DOUBLE, NPY_FLOAT64},
      {Type::INT32, NPY_INT32},   {Type::UINT8, NPY_UINT8},   {Type::BOOL, NPY_BOOL},
      {Type::INT8, NPY_INT8},     {Type::INT16, NPY_INT16},   {Type::UINT16, NPY_UINT16},
      {Type::UINT32, NPY_UINT32}, {Type::UINT64, NPY_UINT64}, {Type::HALF_FLOAT, NPY_HALF}};
  for (const auto& [arrow_type, numpy_type] : kTypes) {
    if (arrow_type == id) return numpy_type;
  }
  return -1;
}

template <typename T>
T* DataOf(const nb::object& array) {
  return static_cast<T*>(PyArray_DATA(reinterpret_cast<PyArrayObject*>(array.ptr())));
}

nb::object NewArray(std::span<const npy_intp> shape, int type) {
  return Checked(PyArray_SimpleNew(static_cast<int>(shape.size()), shape.data(), type));
}

/// An array over a buffer's bytes from `offset` on, which keeps that buffer alive.
nb::object Lend(const std::shared_ptr<arrow::Buffer>& buffer, int64_t offset,
                std::span<const npy_intp> shape, int type) {
  if (!buffer || buffer->size() == 0) return NewArray(shape, type);
  using Held = std::shared_ptr<arrow::Buffer>;
  nb::capsule owner(new Held(buffer), [](void* held) noexcept { delete static_cast<Held*>(held); });
  nb::object array =
      Checked(PyArray_SimpleNewFromData(static_cast<int>(shape.size()), shape.data(), type,
                                        const_cast<uint8_t*>(buffer->data()) + offset));
  PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()), owner.release().ptr());
  return array;
}

/// Unpacks a bitmap into a boolean array, inverted if `flip`. A null bitmap counts as all ones.
nb::object Unpack(const uint8_t* bits, int64_t first, int64_t count, const Shape& shape,
                  bool flip) {
  nb::object array = NewArray(shape, NPY_BOOL);
  auto* const out = DataOf<uint8_t>(array);
  if (bits == nullptr) {
    std::memset(out, flip ? 0 : 1, count);
    return array;
  }
  int64_t i = 0;
  for (; first % 8 == 0 && i + 8 <= count; i += 8) {
    const uint64_t byte = bits[(first + i) / 8] ^ (flip ? 0xFF : 0);
    // Eight bits at a time. The product copies the byte into all eight bytes, and the mask keeps
    // bit k in byte k. Adding 0x7F carries any kept bit into the top bit of its byte.
    const uint64_t spread = (byte * 0x0101010101010101 & 0x8040201008040201) + 0x7F7F7F7F7F7F7F7F;
    const uint64_t flags = spread >> 7 & 0x0101010101010101;
    std::memcpy(out + i, &flags, 8);
  }
  for (; i < count; ++i) out[i] = arrow::bit_util::GetBit(bits, first + i) != flip;
  return array;
}

nb::object NullMask(const ArrayData& data, const Shape& shape) {
  return Unpack(data.GetValues<uint8_t>(0, 0), data.offset, data.length, shape, true);
}

bool IsList(Type::type id) {
  return id == Type::LARGE_LIST || id == Type::LIST || id == Type::FIXED_SIZE_LIST;
}

/// As the library's ListOffset(), which the public headers do not offer.
int64_t OffsetAt(const ArrayData& data, int64_t row) {
  if (data.type->id() == Type::FIXED_SIZE_LIST) {
    return (data.offset + row) *
           static_cast<const arrow::FixedSizeListType&>(*data.type).list_size();
  }
  return arrow::offset_bit_width(data.type->id()) == 64 ? data.GetValues<int64_t>(1)[row]
                                                        : data.GetValues<int32_t>(1)[row];
}

ArrayPtr Slice(const ArrayPtr& data, int64_t begin, int64_t end) {
  return begin == 0 && end == data->length ? data : data->Slice(begin, end - begin);
}

ArrayPtr ItemsOf(const ArrayData& list, int64_t begin, int64_t end) {
  return Slice(list.child_data[0], OffsetAt(list, begin), OffsetAt(list, end));
}

/// Returns the offsets of a list or string array as int64 values that start at 0.
nb::object OffsetsOf(const ArrayData& data) {
  const Shape shape{data.length + 1};
  const int64_t first = OffsetAt(data, 0);
  if (arrow::offset_bit_width(data.type->id()) == 64 && first == 0) {
    return Lend(data.buffers[1], data.offset * 8, shape, NPY_INT64);
  }
  nb::object offsets = NewArray(shape, NPY_INT64);
  for (int64_t row = 0; row <= data.length; ++row)
    DataOf<int64_t>(offsets)[row] = OffsetAt(data, row) - first;
  return offsets;
}

/// Whether a type is numbers under fixed axes alone.
bool IsDense(const arrow::DataType& type) {
  return type.id() == Type::FIXED_SIZE_LIST ? IsDense(*type.field(0)->type())
                                            : NumpyType(type.id()) >= 0;
}

std::optional<PlainValues> PlainStructs(const arrow::DataType& type) {
  return type.id() == Type::STRUCT ? PlainValues::For(type) : std::nullopt;
}

nb::list Objects(const ArrayData& data, const PlainValues& plain) {
  nb::list objects;
  for (int64_t row = 0; row < data.length; ++row) {
    CheckSignalsAt(row);
    objects.append(plain.At(data, row));
  }
  return objects;
}

nb::object NameOf(const arrow::Field& field) {
  return Checked(PyUnicode_DecodeUTF8(field.name().data(), std::ssize(field.name()), "replace"));
}

/// Converts a column that has one number in every row. Returns a null object for any other.
nb::object PlainNumbers(const ArrayData& data, bool nullable) {
  const Type::type id = data.type->id();
  if (nullable || !arrow::is_numeric(id) || data.GetNullCount() > 0) return {};
  return Lend(data.buffers[1], data.offset * (arrow::bit_width(id) / 8),
              std::array<npy_intp, 1>{data.length}, NumpyType(id));
}

/// Makes a Ragged without its __init__, which only stores these three, but takes longer than all
/// else that the column needs.
nb::object NewRagged(nb::handle maker, nb::handle values, nb::handle offsets, nb::handle mask) {
  static const std::array<nb::handle, 4> names{
      PyUnicode_InternFromString("ragged"), PyUnicode_InternFromString("values"),
      PyUnicode_InternFromString("offsets"), PyUnicode_InternFromString("mask")};
  const nb::object type = maker.attr(names[0]);
  nb::object ragged = Checked(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type.ptr()), 0));
  nb::setattr(ragged, names[1], values);
  nb::setattr(ragged, names[2], offsets);
  nb::setattr(ragged, names[3], mask);
  return ragged;
}

class Converter {
 public:
  Converter(nb::handle maker, const std::shared_ptr<arrow::Field>& field)
      : maker_(maker), field_(field), name_(NameOf(*field)) {
    if (field->HasMetadata()) sparse_dim_ = SparseDim(*field);
  }

  const nb::object& name() const { return name_; }

  nb::object Column(const ArrayPtr& data) const {
    if (json_) return maker_.attr("json_values")(Objects(*data, *PlainValues::For(*data->type)));
    if (images_ && !CanStackImages(*field_, data)) return ImageList(data);
    if (sparse_dim_) return Sparse(data);
    return Any(images_ ? StackImages(*field_, data) : data, field_->nullable(), name_);
  }

  nb::object Row(const ArrayPtr& data, int64_t row) const {
    if (json_) return maker_.attr("json_value")(Value(data, row));
    return images_ ? Images(data, row) : Value(data, row);
  }

  nb::object Value(const ArrayPtr& data, int64_t row) const {
    const Type::type id = data->type->id();
    if (!data->IsValid(row)) return nb::none();
    if (sparse_dim_) return Sparse(data->Slice(row, 1));
    if (id == Type::INT64) return nb::int_(data->GetValues<int64_t>(1)[row]);
    if (id == Type::FLOAT) return nb::float_(data->GetValues<float>(1)[row]);
    if (NumpyType(id) >= 0) return Dense(data->Slice(row, 1), false, nb::none()).attr("item")();
    if (arrow::is_base_binary_like(id)) {
      const int64_t size = OffsetAt(*data, row + 1) - OffsetAt(*data, row);
      const char* const bytes = size > 0 ? data->GetValues<char>(2, OffsetAt(*data, row)) : "";
      return Checked(arrow::is_string(id) ? PyUnicode_DecodeUTF8(bytes, size, "strict")
                                          : PyBytes_FromStringAndSize(bytes, size));
    }
    if (const auto plain = PlainStructs(*data->type)) return plain->At(*data, row);
    if (!IsList(id)) return maker_.attr("other_value")(AsBatch(data->Slice(row, 1)));
    const ArrayPtr items = ItemsOf(*data, row, row + 1);
    if (IsDense(*items->type)) return Dense(items, false, nb::none());
    nb::list values;
    for (int64_t i = 0; i < items->length; ++i) values.append(Value(items, i));
    return values;
  }

 private:
  /// One item of a column of images: an array if all its images have one size, or else a list.
  nb::object Images(const ArrayPtr& data, int64_t index) const {
    if (!data->IsValid(index)) return nb::none();
    const ArrayPtr item = data->Slice(index, 1);
    if (CanStackImages(*field_, item)) return Value(StackImages(*field_, item), 0);
    return ImageList(ItemsOf(*data, index, index + 1));
  }

  nb::list ImageList(const ArrayPtr& data) const {
    nb::list images;
    for (int64_t i = 0; i < data->length; ++i) images.append(Images(data, i));
    return images;
  }

  Batch AsBatch(const ArrayPtr& data) const {
    return {arrow::RecordBatch::Make(arrow::schema({arrow::field(field_->name(), data->type)}),
                                     data->length, {data})};
  }

  /// `name` is None where `fill` does not reach: in the strings of a list, and in sparse columns.
  nb::object Any(const ArrayPtr& data, bool nullable, nb::handle name) const {
    const Type::type id = data->type->id();
    if (IsDense(*data->type)) return Dense(data, nullable, name);
    if (const auto plain = PlainStructs(*data->type)) {
      return maker_.attr("objects")(Objects(*data, *plain));
    }
    if (!IsList(id) && !arrow::is_base_binary_like(id))
      return maker_.attr("other")(name, AsBatch(data));
    const nb::object mask =
        nullable || data->GetNullCount() > 0 ? NullMask(*data, {data->length}) : nb::none();
    if (IsList(id)) {
      const arrow::Field& item = *data->type->field(0);
      const nb::handle filled_as =
          arrow::is_base_binary_like(item.type()->id()) ? nb::none() : name;
      return NewRagged(maker_,
                       Any(ItemsOf(*data, 0, data->length), InnerMayBeNull(item), filled_as),
                       OffsetsOf(*data), mask);
    }
    const int64_t first = OffsetAt(*data, 0);
    return maker_.attr("strings")(
        name,
        Lend(data->buffers[2], first, Shape{OffsetAt(*data, data->length) - first}, NPY_UINT8),
        OffsetsOf(*data), mask, arrow::is_string(id));
  }

  nb::object Dense(ArrayPtr data, bool nullable, nb::handle name) const {
    if (nb::object plain = PlainNumbers(*data, nullable)) return plain;
    Shape shape{data->length};
    nb::list masks;  // One for each level that has nulls, with the shape down to that level.
    while (true) {
      if (nullable || data->GetNullCount() > 0) masks.append(NullMask(*data, shape));
      if (data->type->id() != Type::FIXED_SIZE_LIST) break;
      shape.push_back(static_cast<const arrow::FixedSizeListType&>(*data->type).list_size());
      nullable = InnerMayBeNull(*data->type->field(0));
      data = ItemsOf(*data, 0, data->length);
    }
    nb::object values =
        data->type->id() == Type::BOOL
            ? Unpack(data->GetValues<uint8_t>(1, 0), data->offset, data->length, shape, false)
            : Lend(data->buffers[1], data->offset * data->type->byte_width(), shape,
                   NumpyType(data->type->id()));
    return masks.empty() ? values : maker_.attr("masked")(name, values, masks);
  }

  nb::object Sparse(const ArrayPtr& data) const {
    const ArrayPtr samples = ItemsOf(*data, 0, data->length);
    const ArrayPtr entries = ItemsOf(*samples, 0, samples->length);
    const auto part = [&](int child) {
      return Any(
          Slice(entries->child_data[child], entries->offset, entries->offset + entries->length),
          false, nb::none());
    };
    return maker_.attr("sparse")(part(0), part(1), OffsetsOf(*samples), OffsetsOf(*data),
                                 *sparse_dim_);
  }

  nb::handle maker_;
  const std::shared_ptr<arrow::Field>& field_;
  nb::object name_;
  std::optional<int64_t> sparse_dim_;
  bool images_ = HasImagesOfAnySize(*field_);
  bool json_ = IsJsonText(*field_);
};

}  // namespace

void ImportNumpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

bool IsNumpyArrayOrNumber(PyObject* value) {
  const PyTypeObject* const type = Py_TYPE(value);
  for (const PyTypeObject* const plain :
       {&PyArray_Type, &PyByteArrType_Type, &PyShortArrType_Type, &PyIntArrType_Type,
        &PyLongArrType_Type, &PyUByteArrType_Type, &PyUShortArrType_Type, &PyUIntArrType_Type,
        &PyULongArrType_Type, &PyHalfArrType_Type, &PyFloatArrType_Type, &PyDoubleArrType_Type}) {
    if (type == plain) return true;
  }
  return false;
}

nb::dict ColumnsOf(const arrow::RecordBatch& batch, nb::handle maker) {
  const KeepOpen open;
  nb::dict columns;
  for (int i = 0; i < batch.num_columns(); ++i) {
    const std::shared_ptr<arrow::Field>& field = batch.schema()->field(i);
    const ArrayPtr& data = batch.column_data()[i];
    // A table may have hundreds of these per batch, and the consumer's thread pays for each.
    if (nb::object plain = PlainNumbers(*data, field->nullable())) {
      columns[NameOf(*field)] = std::move(plain);
      continue;
    }
    const Converter converter(maker, field);
    columns[converter.name()] = converter.Column(data);
  }
  return columns;
}

nb::list RowsOf(const arrow::RecordBatch& batch, nb::handle maker) {
  const KeepOpen open;
  nb::list rows;
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    CheckSignalsAt(row);
    rows.append(nb::dict());
  }
  for (int i = 0; i < batch.num_columns(); ++i) {
    const Converter converter(maker, batch.schema()->field(i));
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      CheckSignalsAt(row);
      rows[row][converter.name()] = converter.Row(batch.column_data()[i], row);
    }
  }
  return rows;
}

}  // namespace recordmill::python
