#include "plain_values.h"

#include <arrow/array/data.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bit_util.h>

#include <algorithm>

namespace recordmill::python {
namespace {

using arrow::Type;

nb::object Checked(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

/// Where a row of text, bytes or lists starts and ends.
std::pair<int64_t, int64_t> RangeOf(const arrow::ArrayData& data, int64_t row) {
  if (arrow::offset_bit_width(data.type->id()) == 64) {
    return {data.GetValues<int64_t>(1)[row], data.GetValues<int64_t>(1)[row + 1]};
  }
  return {data.GetValues<int32_t>(1)[row], data.GetValues<int32_t>(1)[row + 1]};
}

}  // namespace

std::optional<PlainValues> PlainValues::For(const arrow::DataType& type) {
  static constexpr Type::type kKnown[] = {Type::NA,         Type::BOOL,   Type::INT64,
                                          Type::UINT64,     Type::DOUBLE, Type::STRUCT,
                                          Type::LARGE_LIST, Type::LIST};
  if (std::ranges::count(kKnown, type.id()) == 0 && !arrow::is_base_binary_like(type.id())) {
    return std::nullopt;
  }
  PlainValues values;
  for (const auto& field : type.fields()) {
    std::optional<PlainValues> child = For(*field->type());
    if (!child) return std::nullopt;
    values.children_.push_back(*std::move(child));
    if (type.id() != Type::STRUCT) continue;
    // pyarrow says what is wrong with a name that is repeated.
    const std::string& name = field->name();
    if (static_cast<const arrow::StructType&>(type).GetFieldIndex(name) < 0) return std::nullopt;
    values.keys_.push_back(Checked(PyUnicode_DecodeUTF8(name.data(), std::ssize(name), "replace")));
  }
  return values;
}

nb::object PlainValues::At(const arrow::ArrayData& data, int64_t row) const {
  const Type::type id = data.type->id();
  if (id == Type::NA || !data.IsValid(row)) return nb::none();
  if (id == Type::INT64) return nb::int_(data.GetValues<int64_t>(1)[row]);
  if (id == Type::UINT64) return nb::int_(data.GetValues<uint64_t>(1)[row]);
  if (id == Type::DOUBLE) return nb::float_(data.GetValues<double>(1)[row]);
  if (id == Type::BOOL) {
    return nb::bool_(arrow::bit_util::GetBit(data.GetValues<uint8_t>(1, 0), data.offset + row));
  }
  if (id == Type::STRUCT) {
    nb::dict members;
    for (size_t i = 0; i < children_.size(); ++i) {
      members[keys_[i]] = children_[i].At(*data.child_data[i], data.offset + row);
    }
    return members;
  }
  const auto [begin, end] = RangeOf(data, row);
  if (children_.empty()) {
    const char* const bytes = end > begin ? data.GetValues<char>(2, begin) : "";
    return Checked(arrow::is_string(id) ? PyUnicode_DecodeUTF8(bytes, end - begin, "strict")
                                        : PyBytes_FromStringAndSize(bytes, end - begin));
  }
  nb::list items;
  for (int64_t i = begin; i < end; ++i) items.append(children_[0].At(*data.child_data[0], i));
  return items;
}

}  // namespace recordmill::python
