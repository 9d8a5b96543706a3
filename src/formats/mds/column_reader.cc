#include "formats/mds/column_reader.h"

#include <simdjson.h>

#include "base/interruptible.h"
#include "base/limits.h"
#include "base/prefetch.h"
#include "columns/json.h"
#include "columns/offsets.h"
#include "features/json_values.h"
#include "formats/mds/values.h"
#include "images/column.h"
#include "payloads/array/array_builder.h"
#include "recordmill/options.h"

namespace recordmill::mds {
namespace {

using EncodingKind = Encoding::Kind;

bool IsList(const SurveyedColumn& column) {
  return column.declared.encoding.list != Encoding::List::kNo;
}

/// The element type and the axes of a column of arrays that are not mixed().
std::pair<TypePtr, std::vector<int64_t>> ArrayTypeOf(const SurveyedColumn& column) {
  if (column.arrays.element()) return {column.arrays.element(), column.arrays.axes()};
  // No array has been seen, so this is the type of a column without values.
  const Encoding& encoding = column.declared.encoding;
  if (encoding.kind == EncodingKind::kPixels) {
    return {arrow::uint8(), {Feature::kVarying, Feature::kVarying, 3}};
  }
  return {encoding.element ? encoding.element : arrow::uint8(), {Feature::kVarying}};
}

size_t TotalSize(std::span<const Bytes> values) {
  size_t total = 0;
  for (const Bytes value : values) total += value.size();
  return total;
}

/// Reads the values of one column for one batch.
class ColumnReader {
 public:
  ColumnReader(const SurveyedColumn& column, std::span<const Bytes> values)
      : column_(column), encoding_(column.declared.encoding), values_(values) {}

  ArrayPtr Read() {
    switch (encoding_.kind) {
      case EncodingKind::kNumbers:
        return ReadNumbers();
      case EncodingKind::kBytes:
        return ReadStrings(arrow::large_binary(), [](Bytes /*item*/) {});
      case EncodingKind::kText:
        return ReadStrings(arrow::large_utf8(), RequireUtf8);
      case EncodingKind::kJson:
        return ReadStrings(arrow::large_utf8(), [deepest = kMaxNesting.value()](Bytes item) {
          RequireJson(AsText(item), deepest);
        });
      case EncodingKind::kIntegerText:
        if (column_.beyond_int64) return ReadStrings(arrow::large_utf8(), ParseIntegerText);
        return ReadNumberTexts(arrow::int64(), RequireInt64);
      case EncodingKind::kFloatText:
        return ReadNumberTexts(arrow::float64(), ParseFloatText);
      default:
        return column_.arrays.mixed() ? ReadArraysAsJson() : ReadArrays();
    }
  }

 private:
  static void RequireUtf8(Bytes item) {
    if (!simdjson::validate_utf8(AsText(item))) Corrupt("it is not UTF-8");
  }

  static int64_t RequireInt64(Bytes item) {
    const std::optional<int64_t> number = ParseIntegerText(item);
    if (!number) Corrupt("an integer is beyond int64, which it was not when the file was indexed");
    return *number;
  }

  /// Calls `visit` with each value, and turns its BadData into that row's BadRow.
  template <typename Visit>
  void ForEachValue(Visit&& visit) const {
    constexpr size_t kAhead = 4;
    size_t row = 0;
    try {
      for (; row < values_.size(); ++row) {
        CheckInterruptAt(row);
        if (row + kAhead < values_.size()) PrefetchFront(values_[row + kAhead]);
        visit(values_[row]);
      }
    } catch (const BadData& bad) {
      throw BadRow(row, bad.kind(),
                   fmt::format("column '{}': {}", column_.declared.name, bad.what()));
    }
  }

  /// Calls `visit` with each item of each value. WithLists() then groups what was built of them.
  template <typename Visit>
  void ForEachItemOfAll(Visit&& visit) {
    ForEachValue([&](Bytes value) {
      const uint32_t items = ForEachItem(encoding_, value, visit);
      if (IsList(column_)) lists_.Add(items);
    });
  }

  ArrayPtr WithLists(ArrayPtr items) {
    return IsList(column_) ? lists_.Finish(std::move(items)) : std::move(items);
  }

  template <size_t kSize>
  void CopyEach(uint8_t* out) const {
    for (size_t row = 0; row < values_.size(); ++row) {
      std::memcpy(out + row * kSize, values_[row].data(), kSize);
    }
  }

  ArrayPtr ReadNumbers() const {
    const size_t size = *column_.declared.size;
    Buffer numbers;
    numbers.Reserve(values_.size() * size);
    // A copy whose size is a constant is one instruction, and tables have many such columns.
    if (size == 8) {
      CopyEach<8>(numbers.Extend(values_.size() * size));
    } else if (size == 4) {
      CopyEach<4>(numbers.Extend(values_.size() * size));
    } else {
      ForEachValue([&](Bytes value) { numbers.Append(value); });
    }
    ArrayPtr array = NumberArray(encoding_.element, std::move(numbers));
    for (size_t axis = encoding_.shape.size(); axis-- > 0;) {
      const int64_t lists = array->length / encoding_.shape[axis];
      array = FixedListArray(lists, encoding_.shape[axis], std::move(array));
    }
    return array;
  }

  template <typename Check>
  ArrayPtr ReadStrings(TypePtr type, Check check) {
    BytesBuilder strings;
    strings.Reserve(values_.size(), TotalSize(values_));
    ForEachItemOfAll([&](Bytes item) {
      check(item);
      strings.Add(item);
    });
    return WithLists(strings.Finish(std::move(type)));
  }

  template <typename Parse>
  ArrayPtr ReadNumberTexts(TypePtr type, Parse parse) const {
    Buffer numbers;
    numbers.Reserve(values_.size() * type->byte_width());
    ForEachValue([&](Bytes value) { numbers.Push(parse(value)); });
    return NumberArray(std::move(type), std::move(numbers));
  }

  ArrayPtr ReadArrays() {
    auto [element, axes] = ArrayTypeOf(column_);
    arrays::ArrayBuilder builder(std::move(element), std::move(axes));
    builder.Reserve(TotalSize(values_));
    ArrayReader reader;
    ForEachItemOfAll([&](Bytes item) { builder.Add(reader.Read(encoding_, item)); });
    return WithLists(builder.Finish());
  }

  /// Arrays of differing rank have no one Arrow type, so they come as nested lists in JSON text.
  ArrayPtr ReadArraysAsJson() const {
    BytesBuilder texts;
    ArrayReader reader;
    std::string text;
    ForEachValue([&](Bytes value) {
      text.clear();
      if (IsList(column_)) text += '[';
      ForEachItem(encoding_, value, [&](Bytes item) {
        if (text.size() > 1) text += ',';
        const arrays::ArrayView& array = reader.Read(encoding_, item);
        // The shortest text of a float32 is another number to Python, which reads it as float64.
        const bool floats = arrow::is_floating(array.type->id());
        arrays::ArrayBuilder one(floats ? arrow::float64() : array.type,
                                 std::vector<int64_t>(array.shape.size(), Feature::kVarying));
        one.Add(array);
        AppendStoredJson(*one.Finish(), 0, text);
      });
      if (IsList(column_)) text += ']';
      texts.Add(AsBytes(text));
    });
    return texts.Finish(arrow::large_utf8());
  }

  const SurveyedColumn& column_;
  const Encoding& encoding_;
  std::span<const Bytes> values_;
  OffsetsBuilder lists_;
};

/// The type of one item, in a column that is not JSON text.
TypePtr ItemTypeOf(const SurveyedColumn& column) {
  const Encoding& encoding = column.declared.encoding;
  switch (encoding.kind) {
    case EncodingKind::kNumbers:
      return ShapedType(encoding.element, encoding.shape);
    case EncodingKind::kBytes:
      return arrow::large_binary();
    case EncodingKind::kText:
      return arrow::large_utf8();
    case EncodingKind::kIntegerText:
      return arrow::int64();
    case EncodingKind::kFloatText:
      return arrow::float64();
    default:
      const auto [element, axes] = ArrayTypeOf(column);
      return ShapedType(element, axes);
  }
}

}  // namespace

std::shared_ptr<arrow::Field> FieldOf(const SurveyedColumn& column) {
  const std::string& name = column.declared.name;
  const EncodingKind kind = column.declared.encoding.kind;
  if (kind == EncodingKind::kJson || column.beyond_int64 || column.arrays.mixed()) {
    return JsonTextField(name, false);
  }
  const TypePtr item = ItemTypeOf(column);
  auto field = arrow::field(name, IsList(column) ? arrow::large_list(item) : item, false);
  if (kind != EncodingKind::kPixels) return field;
  const auto [sample, axes] = ArrayTypeOf(column);
  if (axes.size() != kPixelAxes || axes.back() == Feature::kVarying) return field;
  return WithPixelFormat(*field, sample, axes.back());
}

ArrayPtr ReadColumn(const SurveyedColumn& column, std::span<const Bytes> values) {
  return ColumnReader(column, values).Read();
}

}  // namespace recordmill::mds
