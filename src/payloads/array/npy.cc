#include "payloads/array/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cassert>

#include "base/parse_number.h"
#include "base/wire.h"

namespace recordmill::arrays {
namespace {

/// NumPy's own limit.
constexpr size_t kMostAxes = 64;

struct TypeCode {
  std::string_view code;
  const TypePtr& (*type)();
};

constexpr TypeCode kTypeCodes[] = {
    {"b1", arrow::boolean}, {"i1", arrow::int8},    {"i2", arrow::int16},   {"i4", arrow::int32},
    {"i8", arrow::int64},   {"u1", arrow::uint8},   {"u2", arrow::uint16},  {"u4", arrow::uint32},
    {"u8", arrow::uint64},  {"f2", arrow::float16}, {"f4", arrow::float32}, {"f8", arrow::float64}};

/// Returns the text of a Python dict from the start of the value of `quoted_key` on.
std::string_view ValueOf(std::string_view dict, std::string_view quoted_key) {
  // The names of a record's members come first in the text, and could be spelt like a key.
  const size_t key = quoted_key == "'descr'" ? dict.find(quoted_key) : dict.rfind(quoted_key);
  const size_t value =
      key == dict.npos ? key : dict.find_first_not_of(": ", key + quoted_key.size());
  if (value == dict.npos) Corrupt("its NumPy header has no {}", quoted_key);
  return dict.substr(value);
}

/// Returns what lies between the first character of the value and the next `close`.
std::string_view EnclosedValueOf(std::string_view dict, std::string_view quoted_key, char close) {
  const std::string_view value = ValueOf(dict, quoted_key);
  const size_t end = value.find(close, 1);
  if (end == value.npos) Corrupt("its NumPy header has no {}", quoted_key);
  return value.substr(1, end - 1);
}

TypePtr TypeOf(std::string_view descr) {
  if (descr.find_first_of("<>|=") != 0) return nullptr;
  const auto* const found = std::ranges::find(kTypeCodes, descr.substr(1), &TypeCode::code);
  return found != std::end(kTypeCodes) ? found->type() : nullptr;
}

std::vector<int64_t> ParseShape(std::string_view tuple) {
  constexpr std::string_view kBetween = ", L";  // Python 2 wrote an L after a long integer.
  std::vector<int64_t> shape;
  for (size_t at = 0; (at = tuple.find_first_not_of(kBetween, at)) != tuple.npos;) {
    const size_t end = std::min(tuple.find_first_of(kBetween, at), tuple.size());
    const int64_t size = ParseNumber<int64_t>(tuple.substr(at, end - at)).value_or(-1);
    if (size < 0 || shape.size() == kMostAxes) {
      Corrupt("its NumPy header has the shape ({})", tuple.substr(0, 200));
    }
    shape.push_back(size);
    at = end;
  }
  return shape;
}

}  // namespace

NpyHeader ReadNpyHeader(Bytes head) {
  if (!AsText(head).starts_with(kNpyMagic)) Corrupt("it does not start like a NumPy file");
  ByteReader in(head.subspan(kNpyMagic.size()));
  const bool first_version = in.Take(2)[0] == 1;
  const uint32_t dict_size = first_version ? in.Fixed<uint16_t>() : in.Fixed<uint32_t>();
  const std::string_view dict = AsText(in.Take(dict_size));

  NpyHeader header{.size = head.size() - in.left()};
  const bool records = ValueOf(dict, "'descr'").starts_with('[');
  header.descr = records ? "records" : EnclosedValueOf(dict, "'descr'", '\'');
  header.array.type = TypeOf(header.descr);
  header.array.shape = ParseShape(EnclosedValueOf(dict, "'shape'", ')'));
  header.array.big_endian = header.descr.starts_with('>');
  header.array.column_major =
      header.array.shape.size() > 1 && ValueOf(dict, "'fortran_order'").starts_with("True");
  return header;
}

std::optional<ArrayView> ReadNpy(Bytes file) {
  NpyHeader header = ReadNpyHeader(file);
  ArrayView& array = header.array;
  if (!array.type) return std::nullopt;
  array.values = file.subspan(header.size);
  if (const uint64_t size = ArrayBytes(*array.type, array.shape); size != array.values.size()) {
    Corrupt("its NumPy header calls for {} bytes of values, but {} follow it", size,
            array.values.size());
  }
  return std::move(array);
}

void AppendNpyHeader(const arrow::DataType& type, std::span<const int64_t> shape,
                     std::string& out) {
  const auto* const code = std::ranges::find_if(
      kTypeCodes, [&](const TypeCode& entry) { return entry.type()->id() == type.id(); });
  assert(code != std::end(kTypeCodes));
  std::string dict = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 ElementBytes(type) == 1 ? '|' : '<', code->code,
                                 fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  // Spaces and a line break make the elements start at a multiple of 64 bytes.
  const size_t unpadded = kNpyMagic.size() + 2 + sizeof(uint16_t) + dict.size() + 1;
  dict.append((64 - unpadded % 64) % 64, ' ');
  dict += '\n';
  out += kNpyMagic;
  out.append("\1\0", 2);  // Version 1.0.
  AppendFixed(out, static_cast<uint16_t>(dict.size()));
  out += dict;
}

}  // namespace recordmill::arrays
