#include "features/tensor_proto.h"

#include "base/limits.h"
#include "base/wire.h"

namespace recordmill {
namespace {

constexpr uint64_t kBfloat16 = 14;
constexpr uint64_t kStringField = 8;

/// Where the elements of one type are stored if they are not in `tensor_content`.
struct Storage {
  TypePtr type;
  /// The number of the repeated field that lists them, such as 5 for `float_val`.
  uint64_t field = 0;
  /// Bytes per element in `tensor_content`.
  size_t width = 0;
  WireType wire = kVarint;
};

/// `code` is a value of TensorFlow's enum DataType.
Storage StorageOf(uint64_t code) {
  switch (code) {
    case 1:
      return {arrow::float32(), 5, 4, kFixed32};
    case 2:
      return {arrow::float64(), 6, 8, kFixed64};
    case 3:
      return {arrow::int32(), 7, 4};
    case 4:
      return {arrow::uint8(), 7, 1};
    case 5:
      return {arrow::int16(), 7, 2};
    case 6:
      return {arrow::int8(), 7, 1};
    case 7:
      return {arrow::large_binary(), kStringField};
    case 9:
      return {arrow::int64(), 10, 8};
    case 10:
      return {arrow::boolean(), 11, 1};
    case kBfloat16:
      return {arrow::float32(), 13, 2};
    case 17:
      return {arrow::uint16(), 7, 2};
    case 19:
      return {arrow::float16(), 13, 2};
    case 22:
      return {arrow::uint32(), 16, 4};
    case 23:
      return {arrow::uint64(), 17, 8};
    default:
      return {};
  }
}

/// Copies the listed values, and repeats the last one, or zero, to the end of `out`.
void ExpandListed(Bytes message, const Storage& storage, std::span<uint8_t> out) {
  uint64_t last = 0;
  const auto add = [&](uint64_t value) {
    if (out.empty()) Corrupt("a tensor has more values than its shape holds");
    last = value;
    std::memcpy(out.data(), &last, storage.width);
    out = out.subspan(storage.width);
  };
  ForEachField(message, [&](const WireField& field) {
    if (field.tag == Tag(storage.field, storage.wire)) add(field.value);
    if (field.tag != Tag(storage.field, kSized)) return;
    for (ByteReader in(field.bytes); !in.done();) {
      add(storage.wire == kVarint    ? in.Varint()
          : storage.wire == kFixed32 ? in.Fixed<uint32_t>()
                                     : in.Fixed<uint64_t>());
    }
  });
  while (!out.empty()) add(last);
}

/// `tensor_content` holds the length of each string, and then the strings.
void SplitContent(Bytes content, int64_t count, BytesBuilder& out) {
  ByteReader lengths(content);
  ByteReader strings(content);
  for (int64_t i = 0; i < count; ++i) strings.Varint();
  for (int64_t i = 0; i < count; ++i) out.Add(strings.Take(lengths.Varint()));
  if (!strings.done()) Corrupt("a tensor has more values than its shape holds");
}

}  // namespace

TensorProto::TensorProto(Bytes message) : message_(message) {
  ForEachField(message, [&](const WireField& field) {
    if (field.tag == Tag(1, kVarint)) code_ = field.value;
    if (field.tag == Tag(4, kSized)) content_ = field.bytes;
    if (field.tag != Tag(2, kSized)) return;
    ForEachField(field.bytes, [&](const WireField& axis) {
      if (axis.tag == Tag(3, kVarint) && axis.value != 0) Corrupt("a tensor has an unknown rank");
      if (axis.tag != Tag(2, kSized)) return;
      shape_.push_back(0);
      ForEachField(axis.bytes, [&](const WireField& size) {
        if (size.tag == Tag(1, kVarint)) shape_.back() = static_cast<int64_t>(size.value);
      });
      kMaxNesting.Check("a tensor's rank", shape_.size());
    });
  });
  // Empty axes count as 1 here: the axes before them still cost memory, an offset for each place.
  int64_t places = 1;
  for (const int64_t size : shape_) {
    if (size < 0 || __builtin_mul_overflow(places, std::max<int64_t>(size, 1), &places)) {
      Corrupt("a tensor has an impossible shape");
    }
    count_ *= size;
  }
  if (places > 1) {
    const uint64_t width = count_ > 0 ? StorageOf(code_).width : 0;
    kMaxRecordBytes.Check("a tensor's size",
                          std::min<uint64_t>(places, UINT64_MAX / 8) * (width != 0 ? width : 8));
  }
}

TypePtr TensorProto::type() const { return StorageOf(code_).type; }

void TensorProto::AppendNumbers(Buffer& out) const {
  const Storage storage = StorageOf(code_);
  if (storage.width == 0) Corrupt("a tensor of type code {} holds no plain numbers", code_);
  const size_t size = count_ * storage.width;
  if (!content_.empty() && content_.size() != size) {
    Corrupt("a tensor has {} bytes where its shape needs {}", content_.size(), size);
  }
  uint8_t* const values = out.Extend(code_ == kBfloat16 ? 2 * size : size);
  if (content_.empty()) {
    ExpandListed(message_, storage, {values, size});
  } else {
    std::memcpy(values, content_.data(), size);
  }
  if (code_ == kBfloat16) {
    for (int64_t i = count_ - 1; i >= 0; --i) {
      Store(values + 4 * i, uint32_t{Load<uint16_t>(values + 2 * i)} << 16);
    }
  } else if (storage.type->id() == arrow::Type::BOOL) {
    for (size_t i = 0; i < size; ++i) values[i] = values[i] != 0;
  }
}

void TensorProto::AppendStrings(BytesBuilder& out) const {
  if (!content_.empty()) return SplitContent(content_, count_, out);
  int64_t left = count_;
  Bytes last;
  ForEachField(message_, [&](const WireField& field) {
    if (field.tag != Tag(kStringField, kSized)) return;
    if (left-- == 0) Corrupt("a tensor has more values than its shape holds");
    last = field.bytes;
    out.Add(last);
  });
  // TensorFlow leaves out repeats of the last value.
  kMaxRecordBytes.Check("a tensor's size", left * last.size());
  for (; left > 0; --left) out.Add(last);
}

}  // namespace recordmill
