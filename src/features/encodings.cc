#include "features/encodings.h"

#include <fmt/format.h>

#include "base/fail.h"
#include "base/limits.h"
#include "codecs/blocks.h"
#include "columns/cast.h"
#include "features/tensor_proto.h"
#include "recordmill/options.h"

namespace recordmill {
namespace {

constexpr uint64_t kLargestStep = 4 * kMiB;
// A value that grows this large at this ratio may be a bomb. Filling memory with one takes
// seconds, so it is measured first.
constexpr uint64_t kMeasuredFrom = 16 * kMiB;
constexpr uint64_t kMeasuredRatio = 32;

void AppendInflated(Bytes compressed, uint64_t most, Buffer& out) {
  const uint64_t limit = kMaxRecordBytes.value();
  const auto admit = [&](uint64_t size) {
    if (size > limit) kMaxRecordBytes.Refuse("an inflated size", size);
    if (size <= most) return;
    throw BadData(Kind::kSchema,
                  fmt::format("it inflates to more than the {} bytes of its shape", most));
  };
  const size_t start = out.size();
  bool measured = false;
  const auto after_step = [&](size_t used) {
    const uint64_t so_far = out.size() - start;
    admit(so_far);
    if (measured || so_far <= std::max(kMeasuredFrom, kMeasuredRatio * used)) return;
    measured = true;
    const uint64_t size = MeasureZlibBlock(compressed, std::min(limit, most));
    admit(size);
    out.Room(size - std::min(size, so_far) + kLargestStep);
  };
  std::optional<size_t> used;
  try {
    used = DecompressBlock(Compression::kZlib, compressed, out, std::cref(after_step));
  } catch (const Error& error) {
    if (error.kind() != Kind::kLimit) throw;
    throw BadData(Kind::kLimit, error.detail());  // Out of memory. BadData gets the record named.
  }
  if (!used) Corrupt("the value is not a sound zlib stream");
  if (*used != compressed.size()) Corrupt("bytes follow the value's zlib stream");
}

bool Fits(std::span<const int64_t> found, std::span<const int64_t> declared) {
  return std::ranges::equal(found, declared, [](int64_t size, int64_t wanted) {
    return size == wanted || wanted == Feature::kVarying;
  });
}

}  // namespace

void DecodeRaw(Nested& column, const TypePtr& dtype, bool zlib, uint64_t most, int64_t& at) {
  const bool boolean = dtype->id() == arrow::Type::BOOL;
  const size_t width = boolean ? 1 : dtype->byte_width();
  const arrow::ArrayData& stored = *column.values;
  Nested::Axis axis{stored.length, Feature::kVarying, {0}};
  Buffer values;
  values.Reserve(ListOffset(stored, stored.length) - ListOffset(stored, 0));
  for (at = 0; at < stored.length; ++at) {
    if (zlib) {
      AppendInflated(BytesAt(stored, at), most, values);
    } else {
      values.Append(BytesAt(stored, at));
    }
    if (values.size() % width != 0) {
      throw BadData(Kind::kSchema,
                    fmt::format("{} bytes are not a whole number of {} values",
                                values.size() - axis.offsets.back() * width, TypeName(dtype)));
    }
    axis.offsets.push_back(static_cast<int64_t>(values.size() / width));
  }
  if (boolean) {
    for (uint8_t& byte : std::span(values.data(), values.size())) byte = byte != 0;
  }
  column.axes.push_back(std::move(axis));
  column.values = NumberArray(dtype, std::move(values));
}

void DecodeTensors(Nested& column, const TypePtr& dtype, std::span<const int64_t> shape,
                   int64_t& at) {
  const arrow::ArrayData& stored = *column.values;
  std::vector<Nested::Axis> axes;
  for (const int64_t size : shape) {
    axes.push_back({0, size, std::vector<int64_t>(size == Feature::kVarying ? 1 : 0)});
  }
  TypePtr type;
  Buffer numbers;
  BytesBuilder strings;
  for (at = 0; at < stored.length; ++at) {
    const TensorProto tensor(BytesAt(stored, at));
    if (!tensor.type())
      throw BadData(Kind::kUnsupported, "the value is not a tensor of plain numbers or strings");
    if (!type && CanCast(*tensor.type(), *dtype)) type = tensor.type();
    if (tensor.type() != type || !Fits(tensor.shape(), shape)) {
      throw BadData(
          Kind::kSchema,
          fmt::format(
              "the tensor is {}[{}], not {}; declare its shape, with None for an axis that varies",
              TypeName(tensor.type()), fmt::join(tensor.shape(), ", "),
              TypeName(ShapedType(type ? type : dtype, shape))));
    }
    int64_t items = 1;
    for (size_t level = 0; level < axes.size(); ++level) {
      std::vector<int64_t>& offsets = axes[level].offsets;
      for (int64_t i = 0; i < items && !offsets.empty(); ++i) {
        offsets.push_back(offsets.back() + tensor.shape()[level]);
      }
      axes[level].items += items;
      items *= tensor.shape()[level];
    }
    if (IsNumber(*type)) {
      tensor.AppendNumbers(numbers);
    } else {
      tensor.AppendStrings(strings);
    }
  }
  if (!type) type = dtype;
  column.axes.insert(column.axes.end(), axes.begin(), axes.end());
  column.values = IsNumber(*type) ? NumberArray(type, std::move(numbers)) : strings.Finish(type);
}

}  // namespace recordmill
