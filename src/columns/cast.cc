#include "columns/cast.h"

#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/float16.h>

#include <cmath>
#include <limits>
#include <utility>

#include "base/fail.h"
#include "base/text.h"

namespace recordmill {
namespace {

using arrow::Type;
using Half = arrow::util::Float16;

template <typename Visit>
auto WithNumberType(Type::type id, Visit&& visit) {
  switch (id) {
    case Type::BOOL:
      return visit(bool{});
    case Type::INT8:
      return visit(int8_t{});
    case Type::INT16:
      return visit(int16_t{});
    case Type::INT32:
      return visit(int32_t{});
    case Type::INT64:
      return visit(int64_t{});
    case Type::UINT8:
      return visit(uint8_t{});
    case Type::UINT16:
      return visit(uint16_t{});
    case Type::UINT32:
      return visit(uint32_t{});
    case Type::UINT64:
      return visit(uint64_t{});
    case Type::HALF_FLOAT:
      return visit(Half{});
    case Type::FLOAT:
      return visit(float{});
    default:
      return visit(double{});
  }
}

/// The widest type of T's family. Going through it spares an instance for every pair of types.
template <typename T>
using Wide = std::conditional_t<!std::is_integral_v<T>, double,
                                std::conditional_t<std::is_same_v<T, uint64_t>, uint64_t, int64_t>>;

template <typename To, typename From>
bool Fits(From value) {
  if constexpr (std::is_same_v<To, bool>) {
    return value == 0 || value == 1;
  } else if constexpr (!std::is_integral_v<To>) {
    const auto wide = static_cast<double>(value);
    const double rounds_to_infinity = std::is_same_v<To, Half> ? 65520.0 : 0x1.ffffffp127;
    return std::is_same_v<To, double> || !std::isfinite(wide) ||
           std::abs(wide) < rounds_to_infinity;
  } else if constexpr (std::is_integral_v<From>) {
    return std::in_range<To>(value);
  } else {
    return value >= static_cast<double>(std::numeric_limits<To>::min()) &&
           value < std::ldexp(1.0, std::numeric_limits<To>::digits) && value == std::trunc(value);
  }
}

template <typename To, typename From>
Buffer Narrow(const From* in, const arrow::ArrayData& values, const TypePtr& to) {
  const int64_t length = values.length;
  Buffer out(length * sizeof(To));
  To* const cast = out.as<To>();
  for (int64_t i = 0; i < length; ++i) {
    const bool fits = Fits<To>(in[i]);
    if (!fits && values.IsValid(i)) {
      throw BadRow(i, Kind::kSchema,
                   fmt::format("the value {} does not fit {}", in[i], TypeName(to)));
    }
    if constexpr (std::is_same_v<To, Half>) {
      cast[i] = Half::FromDouble(static_cast<double>(in[i]));
    } else {
      cast[i] = fits ? static_cast<To>(in[i]) : To{};
    }
  }
  return out;
}

template <typename From>
Buffer NarrowTo(const From* in, const arrow::ArrayData& values, const TypePtr& to) {
  return WithNumberType(to->id(), [&]<typename To>(To) { return Narrow<To>(in, values, to); });
}

Buffer CastNumbers(const arrow::ArrayData& values, const TypePtr& to) {
  return WithNumberType(values.type->id(), [&]<typename From>(From) {
    if constexpr (std::is_same_v<From, Wide<From>>) {
      return NarrowTo(values.GetValues<From>(1), values, to);
    } else {
      Buffer memory(values.length * sizeof(Wide<From>));
      auto* const wide = memory.as<Wide<From>>();
      const From* in = values.GetValues<From>(1, 0);
      for (int64_t i = 0, at = values.offset; i < values.length; ++i, ++at) {
        if constexpr (std::is_same_v<From, bool>) {
          wide[i] = arrow::bit_util::GetBit(reinterpret_cast<const uint8_t*>(in), at);
        } else {
          wide[i] = static_cast<Wide<From>>(in[at]);  // NOLINT(bugprone-signed-char-misuse)
        }
      }
      return NarrowTo(wide, values, to);
    }
  });
}

ArrayPtr CastBytes(const arrow::ArrayData& values, const TypePtr& to) {
  const bool check = arrow::is_string(to->id()) && !arrow::is_string(values.type->id());
  BytesBuilder out;
  for (int64_t i = 0; i < values.length; ++i) {
    const Bytes value = values.IsValid(i) ? BytesAt(values, i) : Bytes{};
    if (check && !IsUtf8(AsText(value))) throw BadRow(i, Kind::kSchema, "the value is not UTF-8");
    out.Add(value);
  }
  return out.Finish(to);
}

}  // namespace

bool IsNumber(const arrow::DataType& type) {
  return type.id() == Type::BOOL || arrow::is_integer(type.id()) || arrow::is_floating(type.id());
}

bool CanCast(const arrow::DataType& from, const arrow::DataType& to) {
  return from.Equals(to) || (IsNumber(from) && IsNumber(to)) ||
         (arrow::is_base_binary_like(from.id()) && arrow::is_large_binary_like(to.id()));
}

ArrayPtr CastValues(const ArrayPtr& values, const TypePtr& to) {
  if (values->type->Equals(*to)) return values;
  ArrayPtr cast =
      IsNumber(*to) ? NumberArray(to, CastNumbers(*values, to)) : CastBytes(*values, to);
  if (!values->MayHaveNulls()) return cast;
  Buffer present(values->length);
  for (int64_t i = 0; i < values->length; ++i) present.data()[i] = values->IsValid(i);
  return WithPresence(std::move(cast), present.bytes());
}

ArrayPtr CastArray(const ArrayPtr& array, const TypePtr& type, const std::string& column) {
  arrow::compute::ExecContext context(ArrowPool());
  const auto cast =
      arrow::compute::Cast(array, type, arrow::compute::CastOptions::Safe(), &context);
  if (cast.ok()) return cast->array();
  throw BadData(Kind::kSchema,
                fmt::format("column '{}': {} does not fit {}: {}", column, TypeName(array->type),
                            TypeName(type), cast.status().message()));
}

}  // namespace recordmill
