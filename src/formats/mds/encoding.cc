#include "formats/mds/encoding.h"

#include <nlohmann/json.hpp>
#include <set>

#include "base/fail.h"
#include "base/limits.h"
#include "base/parse_number.h"

namespace recordmill::mds {
namespace {

using Json = nlohmann::json;
using EncodingKind = Encoding::Kind;

struct NamedEncoding {
  std::string_view name;
  EncodingKind kind;
  Encoding::List list = Encoding::List::kNo;
};

/// `bytes`, `jpeg`, `png` and `pkl` need no row, since any name that is not known is read as bytes.
constexpr NamedEncoding kNamedEncodings[] = {
    {"str", EncodingKind::kText},
    {"str_decimal", EncodingKind::kText},
    {"str_int", EncodingKind::kIntegerText},
    {"str_float", EncodingKind::kFloatText},
    {"json", EncodingKind::kJson},
    {"ndarray", EncodingKind::kArray},
    {"ndarray:", EncodingKind::kArray},
    {"pil", EncodingKind::kPixels},
    {"list[pil]", EncodingKind::kPixels, Encoding::List::kAfterZeroAndCount},
    {"list[jpeg]", EncodingKind::kBytes, Encoding::List::kAfterZeroAndCount},
    {"list[png]", EncodingKind::kBytes, Encoding::List::kAfterZeroAndCount},
    {"jpeg_array", EncodingKind::kBytes, Encoding::List::kAfterCount},
    {"jpegarray", EncodingKind::kBytes, Encoding::List::kAfterCount},
};

/// The type that NumPy calls `name`, or null.
TypePtr NumberType(std::string_view name) {
  for (const TypePtr& type : {arrow::int8(), arrow::int16(), arrow::int32(), arrow::int64(),
                              arrow::uint8(), arrow::uint16(), arrow::uint32(), arrow::uint64(),
                              arrow::float16(), arrow::float32(), arrow::float64()}) {
    if (TypeName(type) == name) return type;
  }
  return nullptr;
}

/// Removes the text before the first `separator` from `text`, with that separator, and returns it.
std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view front = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(front.size() + 1, text.size()));
  return front;
}

/// What follows "ndarray:": a type, and perhaps a shape, as in "float32:2,3".
Encoding ParseArrayEncoding(std::string_view arguments) {
  const std::string_view type = TakeUntil(arguments, ':');
  Encoding encoding{.kind = EncodingKind::kArray, .element = NumberType(type)};
  if (!encoding.element) Corrupt("an ndarray has the unknown type '{:.40}'", type);
  while (!arguments.empty()) {
    std::string_view axis = TakeUntil(arguments, ',');
    // Python's int() allows spaces, and users write "2, 3".
    axis.remove_prefix(std::min(axis.find_first_not_of(' '), axis.size()));
    const int32_t size = ParseNumber<int32_t>(TakeUntil(axis, ' ')).value_or(0);
    if (size < 1 || !axis.empty()) Corrupt("an ndarray's shape is not a list of positive numbers");
    encoding.kind = EncodingKind::kNumbers;
    encoding.shape.push_back(size);
    kMaxNesting.Check("an array's rank", encoding.shape.size());
  }
  return encoding;
}

Encoding ParseEncoding(std::string_view name) {
  for (const NamedEncoding& named : kNamedEncodings) {
    if (named.name == name) return {named.kind, named.list};
  }
  if (TypePtr type = NumberType(name == "int" ? "int64" : name)) {
    return {.kind = EncodingKind::kNumbers, .element = std::move(type)};
  }
  constexpr std::string_view kArrayPrefix = "ndarray:";
  if (name.starts_with(kArrayPrefix)) return ParseArrayEncoding(name.substr(kArrayPrefix.size()));
  return {};
}

/// The decoder copies such values without looking at their size, so it must be right.
void CheckSizeOfNumbers(const Column& column) {
  uint64_t size = column.encoding.element->byte_width();
  for (const int64_t axis : column.encoding.shape) {
    size = std::min<uint64_t>(size * axis, uint64_t{1} << 32);
  }
  if (column.size != size) {
    Corrupt("column '{}' is declared with a size that does not fit its encoding, {}", column.name,
            column.encoding_name);
  }
}

const Json& ListIn(const Json& declaration, const char* key) {
  const auto found = declaration.find(key);
  if (found == declaration.end() || !found->is_array()) Corrupt("the list '{}' is missing", key);
  return *found;
}

}  // namespace

Columns ParseColumns(const Json& declaration) {
  const Json& names = ListIn(declaration, "column_names");
  const Json& encodings = ListIn(declaration, "column_encodings");
  const Json& sizes = ListIn(declaration, "column_sizes");
  if (names.empty()) Corrupt("no columns are declared");
  if (encodings.size() != names.size() || sizes.size() != names.size()) {
    Corrupt("the lists of column names, encodings and sizes differ in length");
  }
  kMaxColumns.Check("a column count", names.size());

  Columns columns;
  std::set<std::string> seen;
  for (size_t i = 0; i < names.size(); ++i) {
    const bool fixed = sizes[i].is_number_unsigned() && sizes[i] > 0 && sizes[i] <= UINT32_MAX;
    if (!names[i].is_string() || !encodings[i].is_string() || !(fixed || sizes[i].is_null())) {
      Corrupt("column {} has no valid name, encoding or size", i);
    }
    Column& column = columns.emplace_back();
    column.name = names[i].get<std::string>();
    column.encoding_name = encodings[i].get<std::string>();
    column.encoding = ParseEncoding(column.encoding_name);
    if (fixed) column.size = sizes[i].get<uint32_t>();
    if (column.encoding.kind == EncodingKind::kNumbers) CheckSizeOfNumbers(column);
    if (!seen.insert(column.name).second) Corrupt("column '{}' is declared twice", column.name);
  }
  return columns;
}

Json DeclareColumns(const Columns& columns) {
  Json declaration;
  for (const Column& column : columns) {
    declaration["column_names"].push_back(column.name);
    declaration["column_encodings"].push_back(column.encoding_name);
    declaration["column_sizes"].push_back(column.size ? Json(*column.size) : Json());
  }
  return declaration;
}

Json ParseJson(std::string_view text) {
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    Corrupt("it is not valid JSON: {:.300}", error.what());
  }
}

}  // namespace recordmill::mds
