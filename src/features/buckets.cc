#include "features/buckets.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cassert>

#include "base/fail.h"

namespace recordmill {
namespace {

using arrow::Type;

uint64_t LargestOf(const arrow::DataType& integers) {
  return UINT64_MAX >>
         (64 - integers.bit_width() + (arrow::is_signed_integer(integers.id()) ? 1 : 0));
}

}  // namespace

Buckets::Buckets(int64_t count) : count_(count), reciprocal_(UINT64_MAX / count_) {
  assert(count >= 1);
}

void Buckets::CheckIds(const TypePtr& type) {
  const Type::type id = ElementType(type)->id();
  if (id == Type::NA || arrow::is_integer(id) || arrow::is_base_binary_like(id)) return;
  throw BadData(Kind::kSchema, fmt::format("buckets need integers, bytes or text, and it holds {}",
                                           TypeName(type)));
}

TypePtr Buckets::TypeFor(const TypePtr& type) {
  const std::vector<int64_t> shape = ShapeOf(type);
  if (shape.empty()) return type->id() == Type::NA ? type : arrow::int64();
  const auto item = type->field(0)->WithType(TypeFor(type->field(0)->type()));
  if (type->id() == Type::LIST) return arrow::list(item);
  if (type->id() == Type::LARGE_LIST) return arrow::large_list(item);
  return arrow::fixed_size_list(item, static_cast<int32_t>(shape[0]));
}

// Two multiplications cost a fraction of one division. The quotient that they give is exact or one
// too small, since reciprocal_ / 2^64 falls short of 1 / count_ by at most 1 / 2^64.
inline uint64_t Buckets::Remainder(uint64_t value) const {
  const auto quotient = static_cast<uint64_t>(static_cast<__uint128_t>(value) * reciprocal_ >> 64);
  const uint64_t rest = value - quotient * count_;
  return std::min(rest, rest - count_);  // The second wraps round unless `rest` is too large.
}

template <typename T>
void Buckets::FillFromIntegers(const arrow::ArrayData& ids, int64_t first,
                               std::span<int64_t> out) const {
  const Buckets self =
      *this;  // Stores through `out` cannot change a copy, so it stays in registers.
  const T* in = ids.GetValues<T>(1) + first;
#pragma GCC unroll 4
  for (int64_t& bucket : out) {
    const T id = *in++;
    if constexpr (std::is_signed_v<T>) {
      // For a negative id, ~id is -id - 1, and id's remainder is count - 1 minus that of ~id.
      // Hashed ids are negative half of the time, so this takes no branch.
      const auto sign = static_cast<uint64_t>(int64_t{id} >> 63);
      const uint64_t rest = self.Remainder(static_cast<uint64_t>(int64_t{id}) ^ sign);
      bucket = static_cast<int64_t>((rest ^ sign) + (self.count_ & sign));
    } else {
      bucket = static_cast<int64_t>(self.Remainder(id));
    }
  }
}

void Buckets::Fill(const arrow::ArrayData& ids, int64_t first, std::span<int64_t> out) const {
  switch (ids.type->id()) {
    case Type::INT8:
      return FillFromIntegers<int8_t>(ids, first, out);
    case Type::INT16:
      return FillFromIntegers<int16_t>(ids, first, out);
    case Type::INT32:
      return FillFromIntegers<int32_t>(ids, first, out);
    case Type::INT64:
      return FillFromIntegers<int64_t>(ids, first, out);
    case Type::UINT8:
      return FillFromIntegers<uint8_t>(ids, first, out);
    case Type::UINT16:
      return FillFromIntegers<uint16_t>(ids, first, out);
    case Type::UINT32:
      return FillFromIntegers<uint32_t>(ids, first, out);
    case Type::UINT64:
      return FillFromIntegers<uint64_t>(ids, first, out);
    default:
      assert(arrow::is_base_binary_like(ids.type->id()));
      for (int64_t& bucket : out) {
        const Bytes id = BytesAt(ids, first++);
        bucket = static_cast<int64_t>(Remainder(XXH3_64bits(id.data(), id.size())));
      }
  }
}

ArrayPtr Buckets::Apply(const ArrayPtr& ids) const {
  if (ElementType(ids->type)->id() == Type::NA) return ids;
  ArrayPtr out = ids->Copy();
  out->type = TypeFor(ids->type);
  if (!out->child_data.empty()) {
    out->child_data[0] = Apply(ids->child_data[0]);
    return out;
  }
  // The bitmap of nulls is shared, so the values have to start at the same offset.
  Buffer values((ids->offset + ids->length) * sizeof(int64_t));
  Fill(*ids, 0, {values.as<int64_t>() + ids->offset, static_cast<size_t>(ids->length)});
  out->buffers = {ids->buffers[0], values.Finish()};
  return out;
}

void ResolveBucketFeature(Feature& feature) {
  const auto refuse = [](const std::string& cause) {
    throw BadData(Kind::kInvalidArgument, cause);
  };
  if (feature.buckets < 0)
    refuse(fmt::format("buckets must be at least 1, not {}", feature.buckets));
  if (feature.sparse || feature.encoding != Feature::Encoding::kNone) {
    refuse("buckets cannot be combined with `sparse` or `encoding`");
  }
  // "bytes" and "str" can only describe the ids.
  if (!feature.dtype || arrow::is_base_binary_like(feature.dtype->id())) {
    feature.dtype = arrow::int64();
  }
  if (!arrow::is_integer(feature.dtype->id()) ||
      static_cast<uint64_t>(feature.buckets - 1) > LargestOf(*feature.dtype)) {
    refuse(fmt::format("the numbers of {} buckets need an integer dtype that holds them, not {}",
                       feature.buckets, TypeName(feature.dtype)));
  }
  if (!feature.default_value) return;
  const TypePtr& given = feature.default_value->type();
  if (given->id() != Type::NA && !arrow::is_integer(given->id()) &&
      !arrow::is_base_binary_like(given->id())) {
    refuse("with buckets, the default is an id: an integer, bytes or text");
  }
  feature.default_value =
      arrow::MakeArray(Buckets(feature.buckets).Apply(feature.default_value->data()));
}

}  // namespace recordmill
