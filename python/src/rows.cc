// Building a row through pyarrow costs tens of microseconds per value, so the common values are
// built here.

#include "rows.h"

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <array>
#include <cstring>

#include "to_numpy.h"

namespace recordmill::python {
namespace {

namespace nb = nanobind;
using Array = std::shared_ptr<arrow::ArrayData>;
using Type = std::shared_ptr<arrow::DataType>;

std::shared_ptr<arrow::Buffer> CopyOf(const void* bytes, size_t size) {
  // Small strings live inside their object, which is aligned well enough.
  return arrow::Buffer::FromString(std::string(static_cast<const char*>(bytes), size));
}

std::shared_ptr<arrow::Buffer> Offsets(int64_t size) {
  return CopyOf(std::array<int64_t, 2>{0, size}.data(), 2 * sizeof(int64_t));
}

Array Numbers(const Type& type, int64_t count, std::shared_ptr<arrow::Buffer> values) {
  return std::make_shared<arrow::ArrayData>(type, count,
                                            arrow::BufferVector{nullptr, std::move(values)}, 0);
}

Array Text(const Type& type, const char* bytes, Py_ssize_t size) {
  return arrow::ArrayData::Make(type, 1, {nullptr, Offsets(size), CopyOf(bytes, size)}, 0);
}

// The stable ABI lacks Python's unchecked macros, and has only the slower functions.
#ifdef Py_LIMITED_API
double FloatValue(PyObject* number) { return PyFloat_AsDouble(number); }
PyObject* ListItem(PyObject* list, Py_ssize_t index) { return PyList_GetItem(list, index); }
#else
double FloatValue(PyObject* number) { return PyFloat_AS_DOUBLE(number); }
PyObject* ListItem(PyObject* list, Py_ssize_t index) { return PyList_GET_ITEM(list, index); }
#endif

// Python floats, or Python integers that fit int64; null for anything else.
template <typename ItemAt>
Array PlainNumbers(Py_ssize_t count, const ItemAt& item_at) {
  const bool floats = PyFloat_CheckExact(item_at(0));
  std::string bytes(count * sizeof(int64_t), '\0');
  for (Py_ssize_t i = 0; i < count; ++i) {
    PyObject* const item = item_at(i);
    if (floats ? !PyFloat_CheckExact(item) : !PyLong_CheckExact(item)) return nullptr;
    int overflow = 0;
    const int64_t bits = floats ? std::bit_cast<int64_t>(FloatValue(item))
                                : PyLong_AsLongLongAndOverflow(item, &overflow);
    if (overflow != 0) return nullptr;
    std::memcpy(&bytes[i * sizeof(bits)], &bits, sizeof(bits));
  }
  return Numbers(floats ? arrow::float64() : arrow::int64(), count,
                 arrow::Buffer::FromString(std::move(bytes)));
}

Type BufferType(const Py_buffer& view) {
  if (view.format == nullptr || std::strlen(view.format) != 1) return nullptr;
  const int width = std::countr_zero(static_cast<size_t>(view.itemsize));
  if (width > 3) return nullptr;
  if (std::strchr("bhilq", *view.format) != nullptr) {
    return std::array{arrow::int8(), arrow::int16(), arrow::int32(), arrow::int64()}[width];
  }
  if (std::strchr("BHILQ", *view.format) != nullptr) {
    return std::array{arrow::uint8(), arrow::uint16(), arrow::uint32(), arrow::uint64()}[width];
  }
  return *view.format == 'f' ? arrow::float32() : *view.format == 'd' ? arrow::float64() : nullptr;
}

// A NumPy scalar or a contiguous array of numbers; subclasses such as masked arrays are not taken.
Array NumPyNumbers(PyObject* value) {
  if (!IsNumpyArrayOrNumber(value)) return nullptr;
  Py_buffer view;
  if (PyObject_GetBuffer(value, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    return nullptr;
  }
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&view, PyBuffer_Release);
  const Type type = BufferType(view);
  if (type == nullptr || view.len == 0 || view.len > INT32_MAX) return nullptr;
  Array array = Numbers(type, view.len / view.itemsize, CopyOf(view.buf, view.len));
  for (int axis = view.ndim; axis-- > 0;) {
    const auto size = static_cast<int32_t>(view.shape[axis]);
    array = arrow::ArrayData::Make(arrow::fixed_size_list(array->type, size), array->length / size,
                                   {nullptr}, {array}, 0);
  }
  return array;
}

Array QuickValue(PyObject* value) {
  if (value == Py_None) return arrow::ArrayData::Make(arrow::null(), 1, {nullptr}, 1);
  if (PyBool_Check(value)) {
    return Numbers(arrow::boolean(), 1, CopyOf(value == Py_True ? "\1" : "\0", 1));
  }
  if (PyFloat_CheckExact(value) || PyLong_CheckExact(value)) {
    return PlainNumbers(1, [&](Py_ssize_t) { return value; });
  }
  if (PyBytes_Check(value)) {
    return Text(arrow::large_binary(), PyBytes_AsString(value), PyBytes_Size(value));
  }
  if (PyUnicode_Check(value)) {
    Py_ssize_t size = 0;
    const char* text = PyUnicode_AsUTF8AndSize(value, &size);
    if (text != nullptr) return Text(arrow::large_utf8(), text, size);
    PyErr_Clear();
    return nullptr;
  }
  if (!PyList_CheckExact(value)) return NumPyNumbers(value);
  const Py_ssize_t size = PyList_Size(value);
  if (size == 0) return nullptr;
  const Array items = PlainNumbers(size, [&](Py_ssize_t i) { return ListItem(value, i); });
  if (items == nullptr) return nullptr;
  return arrow::ArrayData::Make(arrow::large_list(items->type), 1, {nullptr, Offsets(size)},
                                {items}, 0);
}

}  // namespace

std::shared_ptr<arrow::RecordBatch> RowAsBatch(const nb::dict& row, const SlowValue& slow) {
  arrow::FieldVector fields;
  std::vector<Array> columns;
  for (const auto [name, value] : row) {
    Py_ssize_t size = 0;
    const char* text =
        PyUnicode_Check(name.ptr()) ? PyUnicode_AsUTF8AndSize(name.ptr(), &size) : nullptr;
    PyErr_Clear();
    if (Array column = text == nullptr ? nullptr : QuickValue(value.ptr())) {
      fields.push_back(arrow::field(std::string(text, size), column->type));
      columns.push_back(std::move(column));
    } else {
      const auto batch = slow(name, value);
      fields.push_back(batch->schema()->field(0));
      columns.push_back(batch->column_data(0));
    }
  }
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), 1, std::move(columns));
}

}  // namespace recordmill::python
