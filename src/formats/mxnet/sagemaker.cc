#include "formats/mxnet/sagemaker.h"

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
#include "recordmill/options.h"

namespace recordmill::mxnet {
namespace {

template <typename Visit>
void ForEachVarint(const std::vector<Bytes>& runs, Visit&& visit) {
  for (const Bytes run : runs) {
    for (ByteReader in(run); !in.done();) visit(in.Varint());
  }
}

// A repeated field's content, whether it is packed or holds one number.
Bytes ReadRun(ByteReader& in, uint64_t& number) {
  ByteReader after_tag = in;
  after_tag.Varint();
  const WireField field = ReadField(in);
  number = field.tag >> 3;
  if ((field.tag & 7) == kSized) return field.bytes;
  return after_tag.Take(after_tag.left() - in.left());
}

uint64_t CountValues(const NamedValue& value) {
  if (value.type == ValueType::kBytes) return value.values.size();
  uint64_t count = 0;
  if (value.type == ValueType::kInt32) {
    ForEachVarint(value.values, [&](uint64_t) { ++count; });
    return count;
  }
  const size_t width = value.type == ValueType::kFloat32 ? sizeof(float) : sizeof(double);
  for (const Bytes run : value.values) {
    if (run.size() % width != 0) Corrupt("'{}' ends inside a number", value.column);
    count += run.size() / width;
  }
  return count;
}

void ComputeSize(NamedValue& value) {
  value.count = CountValues(value);
  int64_t size = 1;
  for (const int64_t axis : value.shape) {
    if (axis < 0 || __builtin_mul_overflow(size, axis, &size)) {
      Corrupt("the shape of '{}' is too large", value.column);
    }
  }
  uint64_t keys = 0;
  uint64_t past_keys = 0;
  ForEachVarint(value.keys, [&](uint64_t key) {
    if (key >= static_cast<uint64_t>(value.shape.empty() ? INT64_MAX : size)) {
      Corrupt("'{}' has the key {}, which lies outside its shape", value.column, key);
    }
    ++keys;
    past_keys = std::max(past_keys, key + 1);
  });
  value.sparse = keys > 0 || (value.count == 0 && !value.shape.empty() && size > 0);
  value.dimension = value.shape.empty() ? std::max(past_keys, value.count) : size;
  if (value.count != (value.sparse ? keys : value.dimension)) {
    Corrupt("the {} values of '{}' do not fit its keys or shape", value.count, value.column);
  }
}

void ReadTensor(Bytes message, NamedValue& value) {
  const bool numbers = value.type != ValueType::kBytes;
  for (ByteReader in(message); !in.done();) {
    uint64_t number = 0;
    const Bytes run = ReadRun(in, number);
    if (number == 1) value.values.push_back(run);
    if (number == 2 && numbers) value.keys.push_back(run);
    if (number != 3 || !numbers) continue;
    ForEachVarint({run}, [&](uint64_t axis) {
      value.shape.push_back(static_cast<int64_t>(axis));
      if (value.shape.size() > 4) kMaxNesting.Check("a tensor's rank", value.shape.size());
    });
  }
  ComputeSize(value);
}

void ReadEntry(std::string_view map, Bytes entry, std::vector<NamedValue>& out) {
  std::string_view key;
  WireField tensor;
  ForEachField(entry, [&](const WireField& field) {
    if (field.tag == Tag(1, kSized)) key = AsText(field.bytes);
    if (field.tag != Tag(2, kSized)) return;
    ForEachField(field.bytes, [&](const WireField& one) {
      for (const ValueType type :
           {ValueType::kFloat32, ValueType::kFloat64, ValueType::kInt32, ValueType::kBytes}) {
        if (one.tag == Tag(static_cast<uint64_t>(type), kSized)) tensor = one;
      }
    });
  });
  if (tensor.tag == 0) return;
  if (!IsUtf8(key)) Corrupt("the name of a feature is not UTF-8");
  NamedValue& value = out.emplace_back();
  value.column = key == "values" ? std::string(map) : fmt::format("{}/{}", map, key);
  value.type = static_cast<ValueType>(tensor.tag >> 3);
  ReadTensor(tensor.bytes, value);
}

bool IsKnownField(const WireField& field) {
  return (field.tag & 7) == kSized && field.tag >> 3 <= kFieldNames.size();
}

}  // namespace

std::vector<NamedValue> ParseSageMakerRecord(Bytes payload) {
  std::vector<NamedValue> values;
  ForEachField(payload, [&](const WireField& field) {
    if (!IsKnownField(field)) return;
    const uint64_t number = field.tag >> 3;
    if (values.size() > 16) kMaxColumns.Check("a column count", values.size());
    if (number <= kMapFields) return ReadEntry(kFieldNames[number - 1], field.bytes, values);
    ComputeSize(values.emplace_back(
        NamedValue{std::string(kFieldNames[number - 1]), ValueType::kBytes, {field.bytes}}));
  });
  std::ranges::reverse(values);
  std::ranges::stable_sort(values, {}, &NamedValue::column);
  values.erase(std::ranges::unique(values, {}, &NamedValue::column).begin(), values.end());
  return values;
}

bool IsSageMakerRecord(Bytes payload) {
  try {
    bool known = true;
    ForEachField(payload, [&](const WireField& field) { known &= IsKnownField(field); });
    return known && std::ranges::any_of(ParseSageMakerRecord(payload), [](const auto& value) {
             return value.column.starts_with("features") || value.column.starts_with("label");
           });
  } catch (const BadData&) {
    return false;
  }
}

ValueFigures ValueFigures::Of(const NamedValue& value) {
  ValueFigures figures{1, value.type, value.sparse, value.dimension, value.shape};
  if (value.shape.empty() && value.count != 1) figures.shape = {static_cast<int64_t>(value.count)};
  if (figures.shape == std::vector<int64_t>{1}) figures.shape.clear();
  if (value.count == 0 || value.count > INT32_MAX) figures.shape = {Feature::kVarying};
  return figures;
}

void ValueFigures::Merge(const std::string& column, const ValueFigures& more) {
  if (records == 0) {
    *this = more;
    return;
  }
  if (type != more.type) {
    if (type == ValueType::kBytes || more.type == ValueType::kBytes) {
      throw BadData(Kind::kSchema, fmt::format("'{}' holds both bytes and numbers", column));
    }
    type = ValueType::kFloat64;
  }
  records += more.records;
  sparse |= more.sparse;
  dimension = std::max(dimension, more.dimension);
  if (shape != more.shape) shape = {Feature::kVarying};
}

void ValueFigures::Encode(std::string& out) const {
  for (const uint64_t number :
       {records, static_cast<uint64_t>(type), uint64_t{sparse}, dimension, shape.size()}) {
    AppendVarint(out, number);
  }
  for (const int64_t axis : shape) AppendVarint(out, axis);
}

ValueFigures ValueFigures::Decode(ByteReader& in) {
  using enum ValueType;
  ValueFigures figures{in.Varint(), static_cast<ValueType>(in.Varint()), in.Varint() != 0,
                       in.Varint()};
  for (uint64_t rank = in.Varint(); rank > 0; --rank) {
    figures.shape.push_back(static_cast<int64_t>(in.Varint()));
  }
  const bool known =
      std::ranges::count(std::array{kFloat32, kFloat64, kInt32, kBytes}, figures.type) > 0;
  if (!known || figures.dimension > INT64_MAX ||
      std::ranges::any_of(figures.shape, [](int64_t size) { return size < Feature::kVarying; })) {
    Corrupt("its index lists an impossible value");
  }
  return figures;
}

}  // namespace recordmill::mxnet
