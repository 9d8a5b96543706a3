#include "columns/take.h"

#include <arrow/array/array_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/util/bit_util.h>

#include "base/interruptible.h"
#include "base/status.h"

namespace recordmill {
namespace {

using Parts = std::span<const arrow::ArrayData* const>;

/// Consecutive items of one part. Below a list, whole runs are copied rather than single rows. The
/// templates in this file take either a RowOf or a Run as their `Item`.
struct Run {
  int32_t part;
  int64_t row;
  int64_t length;
};

int64_t LengthOf(const RowOf&) { return 1; }
int64_t LengthOf(const Run& run) { return run.length; }

template <typename Item>
ArrayPtr Take(const TypePtr& type, Parts parts, std::span<const Item> items);

/// Unpacks the items' bits in buffer `which` to one byte each. A part without that buffer gives 1s.
template <typename Item>
Buffer TakeBits(int which, Parts parts, std::span<const Item> items, int64_t length) {
  Buffer flags(length);
  uint8_t* out = flags.data();
  for (const Item& item : items) {
    const arrow::ArrayData& part = *parts[item.part];
    const uint8_t* bits = part.GetValues<uint8_t>(which, 0);
    for (int64_t i = 0; i < LengthOf(item); ++i) {
      *out++ = bits == nullptr || arrow::bit_util::GetBit(bits, part.offset + item.row + i);
    }
  }
  return flags;
}

/// Copies values of `width` bytes. kWidth repeats a common width as a constant, so that the copy is
/// inlined; it is 0 for any other width.
template <size_t kWidth, typename Item>
Buffer TakeFixed(size_t width, Parts parts, std::span<const Item> items, int64_t length) {
  if constexpr (kWidth != 0) width = kWidth;
  std::vector<const uint8_t*> values;
  for (const arrow::ArrayData* part : parts) {
    values.push_back(part->GetValues<uint8_t>(1, part->offset * static_cast<int64_t>(width)));
  }
  constexpr size_t kAhead = 12;
  Buffer taken(length * width);
  uint8_t* out = taken.data();
  for (size_t i = 0; i < items.size(); ++i) {
    if (i + kAhead < items.size()) {
      __builtin_prefetch(values[items[i + kAhead].part] + items[i + kAhead].row * width);
    }
    const size_t size = LengthOf(items[i]) * width;
    if (size > 0) std::memcpy(out, values[items[i].part] + items[i].row * width, size);
    out += size;
  }
  return taken;
}

/// Returns the offsets of the copied lists, and fills `below` with the runs of items inside them.
template <typename Offset, typename Item>
Buffer TakeOffsets(Parts parts, std::span<const Item> items, int64_t length,
                   std::vector<Run>& below) {
  Buffer offsets((length + 1) * sizeof(Offset));
  Offset* out = offsets.as<Offset>();
  *out++ = 0;
  int64_t total = 0;
  below.reserve(items.size());
  for (const Item& item : items) {
    if (LengthOf(item) == 0) continue;
    CheckInterruptAt(below.size());
    const Offset* in = parts[item.part]->template GetValues<Offset>(1) + item.row;
    for (int64_t i = 1; i <= LengthOf(item); ++i) *out++ = total + (in[i] - in[0]);
    below.push_back({item.part, in[0], in[LengthOf(item)] - in[0]});
    total += below.back().length;
  }
  if (total > std::numeric_limits<Offset>::max()) {
    Fail(Kind::kLimit, {}, "a batch of this column's type cannot hold {} items", total);
  }
  return offsets;
}

ArrayPtr TakeChild(const arrow::DataType& type, int child, Parts parts, std::span<const Run> runs) {
  std::vector<const arrow::ArrayData*> children;
  for (const arrow::ArrayData* part : parts) children.push_back(part->child_data[child].get());
  return Take(type.field(child)->type(), children, runs);
}

template <typename Offset, typename Item>
void TakeVarying(arrow::ArrayData& out, Parts parts, std::span<const Item> items) {
  std::vector<Run> below;
  out.buffers.push_back(TakeOffsets<Offset>(parts, items, out.length, below).Finish());
  if (out.type->num_fields() > 0) {
    out.child_data.push_back(TakeChild(*out.type, 0, parts, below));
    return;
  }
  Buffer bytes;
  bytes.Reserve(out.GetValues<Offset>(1)[out.length]);
  for (const Run& run : below) {
    CheckInterruptAt(&run - below.data());
    if (run.length > 0)
      bytes.Append({parts[run.part]->GetValues<uint8_t>(2, run.row), size_t(run.length)});
  }
  out.buffers.push_back(bytes.Finish());
}

/// Copies the children of a list of fixed `size`, or of a struct, for which `size` is 1.
template <typename Item>
void TakeChildren(arrow::ArrayData& out, int64_t size, Parts parts, std::span<const Item> items) {
  std::vector<Run> below;
  below.reserve(items.size());
  for (const Item& item : items) {
    below.push_back(
        {item.part, (parts[item.part]->offset + item.row) * size, LengthOf(item) * size});
  }
  for (int child = 0; child < out.type->num_fields(); ++child) {
    out.child_data.push_back(TakeChild(*out.type, child, parts, below));
  }
}

/// Dictionaries, unions, views and extensions are rare enough to leave to Arrow.
template <typename Item>
ArrayPtr TakeBySlices(const TypePtr& type, Parts parts, std::span<const Item> items) {
  arrow::ArrayVector slices{Unwrap(arrow::MakeEmptyArray(type, ArrowPool()))};
  for (const Item& item : items) {
    slices.push_back(arrow::MakeArray(parts[item.part]->Slice(item.row, LengthOf(item))));
  }
  return Unwrap(arrow::Concatenate(slices, ArrowPool()))->data();
}

template <typename Item>
ArrayPtr Take(const TypePtr& type, Parts parts, std::span<const Item> items) {
  using arrow::Type;
  CheckInterrupt();
  int64_t length = 0;
  for (const Item& item : items) length += LengthOf(item);
  auto out = std::make_shared<arrow::ArrayData>(type, length, arrow::BufferVector{nullptr}, 0);
  const Type::type id = type->id();
  if (id == Type::NA) {
    out->null_count = length;
    return out;
  }
  if (id == Type::BOOL) {
    out->buffers.push_back(PackBits(TakeBits(1, parts, items, length).bytes()).Finish());
  } else if (arrow::is_binary_like(id) || id == Type::LIST || id == Type::MAP) {
    TakeVarying<int32_t>(*out, parts, items);
  } else if (arrow::is_large_binary_like(id) || id == Type::LARGE_LIST) {
    TakeVarying<int64_t>(*out, parts, items);
  } else if (id == Type::FIXED_SIZE_LIST || id == Type::STRUCT) {
    TakeChildren(*out, id == Type::STRUCT ? 1 : AxisSize(*type), parts, items);
  } else if (arrow::is_primitive(id) || arrow::is_fixed_size_binary(id)) {
    const size_t width = type->byte_width();
    const auto take = width == 4   ? TakeFixed<4, Item>
                      : width == 8 ? TakeFixed<8, Item>
                                   : TakeFixed<0, Item>;
    out->buffers.push_back(take(width, parts, items, length).Finish());
  } else {
    return TakeBySlices(type, parts, items);
  }
  if (std::ranges::none_of(parts, &arrow::ArrayData::MayHaveNulls)) return out;
  return WithPresence(std::move(out), TakeBits(0, parts, items, length).bytes());
}

}  // namespace

ArrayPtr TakeRows(const TypePtr& type, Parts parts, std::span<const RowOf> rows) {
  return Take(type, parts, rows);
}

ArrayPtr CopyArray(const TypePtr& type, const arrow::ArrayData& array) {
  std::vector<RowOf> all(array.length);
  for (int64_t row = 0; row < array.length; ++row) all[row] = {0, row};
  const arrow::ArrayData* const only = &array;
  return TakeRows(type, {&only, 1}, all);
}

BatchPtr TakeRows(const std::shared_ptr<arrow::Schema>& schema,
                  std::span<const arrow::RecordBatch* const> parts, std::span<const RowOf> rows) {
  std::vector<ArrayPtr> columns;
  std::vector<const arrow::ArrayData*> arrays(parts.size());
  for (int column = 0; column < schema->num_fields(); ++column) {
    for (size_t i = 0; i < parts.size(); ++i) arrays[i] = parts[i]->column_data()[column].get();
    columns.push_back(Take(schema->field(column)->type(), arrays, rows));
  }
  return MakeBatch(schema, rows.size(), std::move(columns));
}

}  // namespace recordmill
