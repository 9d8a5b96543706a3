#include "columns/widen.h"

#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>

#include "base/fail.h"
#include "columns/normalize.h"
#include "columns/null_array.h"
#include "recordmill/inner_field.h"

namespace recordmill {
namespace {

using Id = arrow::Type;
using FieldPtr = std::shared_ptr<arrow::Field>;

TypePtr SignedOfBits(int bits) {
  if (bits > 64) return nullptr;
  if (bits > 32) return arrow::int64();
  return bits > 16 ? arrow::int32() : arrow::int16();
}

TypePtr FloatForIntegers(const TypePtr& real, const arrow::DataType& integer) {
  // pandas turns int64 into float64 once a value is missing, so that pair has to meet.
  if (integer.bit_width() == 64) return real->id() == Id::DOUBLE ? real : nullptr;
  // A float holds every integer of half its width.
  if (real->bit_width() >= 2 * integer.bit_width()) return real;
  return integer.bit_width() == 16 ? arrow::float32() : arrow::float64();
}

TypePtr WiderNumber(const TypePtr& a, const TypePtr& b) {
  const bool a_real = arrow::is_floating(a->id());
  const bool b_real = arrow::is_floating(b->id());
  if (a_real != b_real) return a_real ? FloatForIntegers(a, *b) : FloatForIntegers(b, *a);
  const bool a_signed = arrow::is_signed_integer(a->id());
  if (a_signed == arrow::is_signed_integer(b->id()))
    return a->bit_width() >= b->bit_width() ? a : b;
  const int signed_bits = (a_signed ? a : b)->bit_width();
  const int unsigned_bits = (a_signed ? b : a)->bit_width();
  return SignedOfBits(std::max(signed_bits, unsigned_bits + 1));
}

TypePtr WiderDecimal(const arrow::DecimalType& a, const arrow::DecimalType& b) {
  const int scale = std::max(a.scale(), b.scale());
  const int digits = scale + std::max(a.precision() - a.scale(), b.precision() - b.scale());
  if (digits <= arrow::Decimal128Type::kMaxPrecision) return arrow::decimal128(digits, scale);
  if (digits <= arrow::Decimal256Type::kMaxPrecision) return arrow::decimal256(digits, scale);
  return nullptr;
}

TypePtr WiderTimestamp(const arrow::TimestampType& a, const arrow::TimestampType& b) {
  // Without a zone a timestamp is a clock's reading, not an instant.
  if (a.timezone().empty() != b.timezone().empty()) return nullptr;
  const std::string zone = a.timezone() == b.timezone() ? a.timezone() : "UTC";
  return arrow::timestamp(std::max(a.unit(), b.unit()), zone);
}

template <typename Type>
TypePtr WithFinerUnit(const TypePtr& a, const TypePtr& b) {
  return static_cast<const Type&>(*a).unit() >= static_cast<const Type&>(*b).unit() ? a : b;
}

TypePtr WiderLeaf(const TypePtr& a, const TypePtr& b) {
  const auto both = [&](bool (*is)(Id::type)) { return is(a->id()) && is(b->id()); };
  if (both(arrow::is_numeric)) return WiderNumber(a, b);
  if (both(arrow::is_decimal)) {
    return WiderDecimal(static_cast<const arrow::DecimalType&>(*a),
                        static_cast<const arrow::DecimalType&>(*b));
  }
  if (both(arrow::is_date)) return arrow::date64();
  if (both(arrow::is_time)) return WithFinerUnit<arrow::TimeType>(a, b);
  if (a->id() != b->id()) return nullptr;
  if (a->id() == Id::DURATION) return WithFinerUnit<arrow::DurationType>(a, b);
  if (a->id() != Id::TIMESTAMP) return nullptr;
  return WiderTimestamp(static_cast<const arrow::TimestampType&>(*a),
                        static_cast<const arrow::TimestampType&>(*b));
}

FieldPtr WiderInner(const arrow::Field& a, const arrow::Field& b) {
  TypePtr type = WiderType(a.type(), b.type());
  if (!type) return nullptr;
  return InnerField(a.name(), std::move(type), InnerMayBeNull(a) || InnerMayBeNull(b));
}

TypePtr WiderStruct(const arrow::StructType& a, const arrow::StructType& b) {
  const auto lacking = [](const FieldPtr& one) {
    return InnerField(one->name(), one->type(), true);
  };
  arrow::FieldVector members;
  for (const FieldPtr& member : a.fields()) {
    const arrow::FieldVector others = b.GetAllFieldsByName(member->name());
    members.push_back(others.empty() ? lacking(member) : WiderInner(*member, *others[0]));
    if (!members.back()) return nullptr;
  }
  for (const FieldPtr& member : b.fields()) {
    if (a.GetAllFieldIndices(member->name()).empty()) members.push_back(lacking(member));
  }
  return arrow::struct_(members);
}

TypePtr WiderMap(const arrow::MapType& a, const arrow::MapType& b) {
  const TypePtr key = WiderType(a.key_type(), b.key_type());
  const FieldPtr item = WiderInner(*a.item_field(), *b.item_field());
  return key && item ? arrow::map(key, item) : nullptr;
}

TypePtr WiderList(const TypePtr& a, const TypePtr& b) {
  const FieldPtr item = WiderInner(*a->field(0), *b->field(0));
  if (!item) return nullptr;
  return ShapeOf(a)[0] == ShapeOf(b)[0] ? NormalGroupType(*a, {item}) : arrow::large_list(item);
}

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
  const int64_t size = ShapeOf(list.type)[0];
  Buffer offsets;
  for (int64_t row = 0; row <= list.offset + list.length; ++row) offsets.Push(row * size);
  return offsets.Finish();
}

}  // namespace

TypePtr WiderType(const TypePtr& a, const TypePtr& b) {
  // pandas gives the null type to a column that happens to hold only None.
  if (a->id() == Id::NA) return b;
  if (b->id() == Id::NA || a->Equals(*b, /*check_metadata=*/true)) return a;
  if (a->id() == Id::STRUCT && b->id() == Id::STRUCT) {
    return WiderStruct(static_cast<const arrow::StructType&>(*a),
                       static_cast<const arrow::StructType&>(*b));
  }
  if (a->id() == Id::MAP && b->id() == Id::MAP) {
    return WiderMap(static_cast<const arrow::MapType&>(*a), static_cast<const arrow::MapType&>(*b));
  }
  if (!ShapeOf(a).empty() && !ShapeOf(b).empty()) return WiderList(a, b);
  return WiderLeaf(a, b);
}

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
