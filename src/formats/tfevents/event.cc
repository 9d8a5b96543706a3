#include "formats/tfevents/event.h"

#include <arrow/util/float16.h>

#include <bit>

#include "base/wire.h"
#include "features/tensor_proto.h"

namespace recordmill::tfevents {
namespace {

template <typename T>
double Widen(const uint8_t* number) {
  return static_cast<double>(Load<T>(number));
}

std::optional<double> ToDouble(arrow::Type::type type, const uint8_t* number) {
  switch (type) {
    case arrow::Type::HALF_FLOAT:
      return arrow::util::Float16::FromBits(Load<uint16_t>(number)).ToDouble();
    case arrow::Type::FLOAT:
      return Widen<float>(number);
    case arrow::Type::DOUBLE:
      return Widen<double>(number);
    case arrow::Type::INT8:
      return Widen<int8_t>(number);
    case arrow::Type::INT16:
      return Widen<int16_t>(number);
    case arrow::Type::INT32:
      return Widen<int32_t>(number);
    case arrow::Type::INT64:
      return Widen<int64_t>(number);
    case arrow::Type::BOOL:
    case arrow::Type::UINT8:
      return Widen<uint8_t>(number);
    case arrow::Type::UINT16:
      return Widen<uint16_t>(number);
    case arrow::Type::UINT32:
      return Widen<uint32_t>(number);
    case arrow::Type::UINT64:
      return Widen<uint64_t>(number);
    default:
      return std::nullopt;
  }
}

/// The number in a tensor of rank 0.
std::optional<double> TensorNumber(Bytes message) {
  // Nearly every tensor in a log is TensorFlow 2's: float32, an empty shape, four bytes of content.
  constexpr std::string_view kUsualStart{"\x08\x01\x12\x00\x22\x04", 6};
  if (message.size() == kUsualStart.size() + sizeof(float) &&
      AsText(message).starts_with(kUsualStart)) {
    return Widen<float>(&message[kUsualStart.size()]);
  }
  const TensorProto tensor(message);
  if (!tensor.shape().empty()) return std::nullopt;
  const TypePtr type = tensor.type();
  if (type == nullptr || type->id() == arrow::Type::LARGE_BINARY) return std::nullopt;
  Buffer number;
  tensor.AppendNumbers(number);
  return ToDouble(type->id(), number.data());
}

Value::Purpose ParseMetadata(Bytes message) {
  constexpr uint64_t kScalarClass = 1;
  bool scalar = false;
  ForEachField(message, [&](const WireField& field) {
    if (field.tag == Tag(4, kVarint) && field.value == kScalarClass) scalar = true;
    if (field.tag != Tag(1, kSized)) return;
    ForEachField(field.bytes, [&](const WireField& plugin) {
      if (plugin.tag == Tag(1, kSized) && AsText(plugin.bytes) == "scalars") scalar = true;
    });
  });
  return scalar ? Value::Purpose::kScalar : Value::Purpose::kOther;
}

void ParseValue(Bytes message, std::vector<Value>& out) {
  Value value;
  std::string_view node_name;
  ForEachField(message, [&](const WireField& field) {
    switch (field.tag) {
      case Tag(1, kSized):
        value.tag = AsText(field.bytes);
        break;
      case Tag(2, kFixed32):
        value.form = Value::Form::kSimple;
        value.number = std::bit_cast<float>(static_cast<uint32_t>(field.value));
        break;
      case Tag(7, kSized):
        node_name = AsText(field.bytes);
        break;
      case Tag(8, kSized): {
        const std::optional<double> number = TensorNumber(field.bytes);
        value.form = number ? Value::Form::kTensor : Value::Form::kOther;
        value.number = number.value_or(0);
        break;
      }
      case Tag(9, kSized):
        value.purpose = ParseMetadata(field.bytes);
        break;
      default:
        break;
    }
  });
  if (value.tag.empty()) value.tag = node_name;
  if (value.form != Value::Form::kOther || value.purpose != Value::Purpose::kUnstated) {
    out.push_back(value);
  }
}

}  // namespace

void Event::Parse(Bytes message) {
  wall_time = 0;
  step = 0;
  file_version = {};
  values.clear();
  ForEachField(message, [&](const WireField& field) {
    switch (field.tag) {
      case Tag(1, kFixed64):
        wall_time = std::bit_cast<double>(field.value);
        break;
      case Tag(2, kVarint):
        step = static_cast<int64_t>(field.value);
        break;
      case Tag(3, kSized):
        file_version = AsText(field.bytes);
        break;
      case Tag(5, kSized):
        ForEachField(field.bytes, [&](const WireField& summary) {
          if (summary.tag == Tag(1, kSized)) ParseValue(summary.bytes, values);
        });
        break;
      default:
        break;
    }
  });
}

}  // namespace recordmill::tfevents
