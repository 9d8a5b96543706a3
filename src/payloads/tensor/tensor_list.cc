#include "payloads/tensor/tensor_list.h"

#include "base/limits.h"
#include "base/wire.h"

namespace recordmill::tensor {
namespace {

void ReadVersion(ByteReader& in) {
  if (const auto version = in.Fixed<uint32_t>(); version != 0) {
    Corrupt("a tensor has the version {}, not 0", version);
  }
}

void ReadDescriptor(Bytes message, Tensor& tensor) {
  tensor.type_id = UINT64_MAX;
  const auto add_axis = [&](uint64_t size) {
    tensor.dims.push_back(static_cast<int64_t>(size));
    if (tensor.dims.size() > 4) kMaxNesting.Check("a tensor's rank", tensor.dims.size());
  };
  ForEachField(message, [&](const WireField& field) {
    if (field.tag == Tag(1, kVarint)) tensor.type_id = field.value;
    if (field.tag == Tag(2, kVarint)) add_axis(field.value);
    if (field.tag == Tag(2, kSized)) {
      for (ByteReader packed(field.bytes); !packed.done();) add_axis(packed.Varint());
    }
  });
}

// Each leading part of a shape costs an offset a row, even where a later axis is empty. `room` is
// what is left of the record's allowance for those, which grows with its size.
uint64_t CountElements(const std::vector<int64_t>& dims, uint64_t& room) {
  uint64_t count = 1;
  uint64_t most = 0;
  for (const int64_t size : dims) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count) || count > room) {
      Corrupt("a tensor's shape does not fit its record");
    }
    most = std::max(most, count);
  }
  room -= most;
  return count;
}

Tensor ReadTensor(ByteReader& in, uint64_t& room) {
  Tensor tensor;
  ReadVersion(in);
  const auto levels = in.Fixed<uint64_t>();
  if (levels > 4) kMaxNesting.Check("a LoD depth", levels);
  for (uint64_t level = 0; level < levels; ++level) {
    tensor.lod.push_back(in.Take(in.Fixed<uint64_t>()));
    if (tensor.lod.back().size() % sizeof(uint64_t) != 0) {
      Corrupt("a LoD level is not a list of 64-bit offsets");
    }
  }
  ReadVersion(in);
  ReadDescriptor(in.Take(in.Fixed<uint32_t>()), tensor);
  const TypePtr type = ElementTypeOf(tensor.type_id);
  if (type == nullptr) Corrupt("a tensor has no known element type");
  const auto width = CeilDiv<uint64_t>(type->bit_width(), 8);
  tensor.values = in.Take(CountElements(tensor.dims, room) * width);
  return tensor;
}

}  // namespace

TypePtr ElementTypeOf(uint64_t type_id) {
  static const std::vector<std::pair<uint64_t, TypePtr>> types = {
      {0, arrow::boolean()}, {1, arrow::int16()},   {2, arrow::int32()},   {3, arrow::int64()},
      {4, arrow::float16()}, {5, arrow::float32()}, {6, arrow::float64()}, {19, arrow::uint64()},
      {20, arrow::uint8()},  {21, arrow::int8()}};
  for (const auto& [id, type] : types) {
    if (id == type_id) return type;
  }
  return nullptr;
}

std::vector<Tensor> ParseTensorList(Bytes record) {
  ByteReader in(record);
  const auto count = in.Fixed<uint32_t>();
  if (count == 0) Corrupt("the record counts no tensors");
  if (count > 16) kMaxColumns.Check("a tensor count", count);
  std::vector<Tensor> tensors;
  uint64_t room = record.size() + kMiB;
  for (uint32_t i = 0; i < count; ++i) tensors.push_back(ReadTensor(in, room));
  if (!in.done()) Corrupt("{} bytes follow the record's last tensor", in.left());
  return tensors;
}

}  // namespace recordmill::tensor
