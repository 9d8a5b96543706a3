#include "columns/merge.h"

#include <unordered_map>

#include "columns/normalize.h"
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
  const int signed_bits = a_signed ? a->bit_width() : b->bit_width();
  const int unsigned_bits = a_signed ? b->bit_width() : a->bit_width();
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

TypePtr LeafForReading(const TypePtr& a, const TypePtr& b) {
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

TypePtr LeafForWriting(const TypePtr& a, const TypePtr& b) {
  const auto both = [&](bool (*is)(Id::type)) { return is(a->id()) && is(b->id()); };
  if (both(arrow::is_string)) return arrow::large_utf8();
  if (both(arrow::is_base_binary_like)) return arrow::large_binary();
  if (!both(arrow::is_numeric)) return nullptr;
  if (both(arrow::is_floating) || both(arrow::is_signed_integer) ||
      both(arrow::is_unsigned_integer)) {
    return WiderNumber(a, b);
  }
  if (!both(arrow::is_integer)) return arrow::float64();
  return a->id() == Id::UINT64 || b->id() == Id::UINT64 ? arrow::uint64() : arrow::int64();
}

}  // namespace

TypePtr TypeMerger::Merge(const TypePtr& a, const TypePtr& b) {
  // pandas gives the null type to a column that happens to hold only None.
  if (a->id() == Id::NA) return b;
  if (b->id() == Id::NA || a->Equals(*b, /*check_metadata=*/reading())) return a;
  if (a->id() == Id::DICTIONARY) return Merge(Unwrapped(a), b);
  if (b->id() == Id::DICTIONARY) return Merge(Unwrapped(b), a);
  if (a->id() == Id::STRUCT && b->id() == Id::STRUCT) {
    const std::optional<arrow::FieldVector> members = MergeFields(a->fields(), b->fields());
    return members ? arrow::struct_(*members) : nullptr;
  }
  if (a->id() == Id::MAP && b->id() == Id::MAP && reading()) {
    const auto& a_map = static_cast<const arrow::MapType&>(*a);
    const auto& b_map = static_cast<const arrow::MapType&>(*b);
    const TypePtr key = Merge(a_map.key_type(), b_map.key_type());
    const FieldPtr item = MergeField(a_map.item_field(), b_map.item_field());
    return key && item ? arrow::map(key, item) : nullptr;
  }
  if (IsAxis(*a) && IsAxis(*b)) {
    FieldPtr item = MergeField(a->field(0), b->field(0));
    if (!item) return nullptr;
    // A writer keeps the item's field as the first batch declared it.
    if (!reading()) item = a->field(0)->WithType(item->type());
    return MergeAxes(*a, *b, item);
  }
  TypePtr leaf = reading() ? LeafForReading(a, b) : LeafForWriting(a, b);
  if (!leaf) clash_ = {.a = a, .b = b};
  return leaf;
}

FieldPtr TypeMerger::MergeField(const FieldPtr& a, const FieldPtr& b) {
  TypePtr type = Merge(a->type(), b->type());
  if (!type) {
    clash_.field = a->name();  // Each enclosing field overwrites this, so the outermost remains.
    return nullptr;
  }
  if (reading()) return InnerField(a->name(), type, InnerMayBeNull(*a) || InnerMayBeNull(*b));
  const FieldPtr& first_typed = a->type()->id() == Id::NA ? b : a;
  return arrow::field(a->name(), type, a->nullable() || b->nullable(), first_typed->metadata());
}

std::optional<arrow::FieldVector> TypeMerger::MergeFields(const arrow::FieldVector& a,
                                                          const arrow::FieldVector& b) {
  const auto nullable = [&](const FieldPtr& field) {
    return reading() ? InnerField(field->name(), field->type(), true) : field->WithNullable(true);
  };
  struct InB {
    const FieldPtr* field;
    bool matched = false;
  };
  std::unordered_map<std::string_view, InB> in_b;
  for (const FieldPtr& field : b) in_b.try_emplace(field->name(), InB{&field});

  arrow::FieldVector merged;
  for (const FieldPtr& field : a) {
    const auto match = in_b.find(field->name());
    if (match == in_b.end()) {
      merged.push_back(nullable(field));
      continue;
    }
    match->second.matched = true;
    merged.push_back(MergeField(field, *match->second.field));
    if (!merged.back()) return std::nullopt;
  }
  for (const FieldPtr& field : b) {
    if (!in_b.at(field->name()).matched) merged.push_back(nullable(field));
  }
  return merged;
}

TypePtr MergeAxes(const arrow::DataType& a, const arrow::DataType& b, const FieldPtr& item) {
  if (a.id() == Id::LIST) return arrow::list(item);
  const bool same_size = AxisSize(a) == AxisSize(b);
  return same_size ? NormalGroupType(a, {item}) : arrow::large_list(item);
}

}  // namespace recordmill
