#include "payloads/tensor/encoder.h"

#include <arrow/util/float16.h>

#include "base/wire.h"
#include "payloads/tensor/tensor_list.h"

namespace recordmill::tensor {
namespace {

// Fluid lacks these two, so they are written as the next wider signed type.
template <typename T>
using Stored = std::conditional_t<std::is_same_v<T, uint16_t>, int32_t,
                                  std::conditional_t<std::is_same_v<T, uint32_t>, int64_t, T>>;

uint64_t TypeIdOf(const LeafColumn& column) {
  constexpr uint64_t kLastTypeId = 21;
  TypePtr element = column.element();
  if (element->id() == arrow::Type::UINT16) element = arrow::int32();
  if (element->id() == arrow::Type::UINT32) element = arrow::int64();
  if (element->id() == arrow::Type::NA) element = arrow::float32();
  for (uint64_t id = 0; id <= kLastTypeId && !column.sparse_dim(); ++id) {
    if (element->Equals(ElementTypeOf(id))) return id;
  }
  column.Refuse("a Paddle record is one column of bytes, or columns of dense numbers");
}

void AppendLod(const std::optional<LeafColumn>& lod, int64_t row, Buffer& out) {
  const Run levels = lod && !lod->IsNull(0, row) ? lod->Inside(0, {row, row + 1}) : Run{};
  out.Push<uint64_t>(levels.size());
  for (int64_t level = levels.begin; level < levels.end; ++level) {
    lod->VisitNumbers(lod->Values(1, level), [&](auto offsets) {
      out.Push<uint64_t>(offsets.size() * sizeof(uint64_t));
      for (const auto offset : offsets) out.Push(static_cast<int64_t>(offset));
    });
  }
}

void AppendValues(const LeafColumn& column, int64_t row, Buffer& out) {
  column.VisitNumbers(column.Values(0, row), [&]<typename T>(std::span<const T> numbers) {
    if (column.element()->id() == arrow::Type::HALF_FLOAT) {
      for (const T number : numbers) out.Push(arrow::util::Float16::FromFloat(number).bits());
    } else if (std::is_same_v<Stored<T>, T>) {
      out.Append({reinterpret_cast<const uint8_t*>(numbers.data()), numbers.size_bytes()});
    } else {
      for (const T number : numbers) out.Push<Stored<T>>(number);
    }
  });
}

}  // namespace

TensorEncoder::TensorEncoder(std::vector<LeafColumn> columns) {
  while (!columns.empty()) {
    const auto first = std::ranges::find_if(
        columns, [](const LeafColumn& column) { return !column.name().ends_with("_lod"); });
    LeafColumn values = *TakeColumn(columns, (first == columns.end() ? columns[0] : *first).name());
    std::optional<LeafColumn> lod = TakeColumn(columns, values.name() + "_lod");
    if (lod && lod->content() != LeafColumn::Content::kNothing &&
        (lod->depth() != 2 || lod->content() != LeafColumn::Content::kInteger)) {
      lod->Refuse("a LoD is a list of levels, each a list of integer offsets");
    }
    const uint64_t type_id = TypeIdOf(values);
    inputs_.push_back({std::move(values), std::move(lod), type_id});
  }
}

void TensorEncoder::Append(int64_t row, Buffer& out) const {
  const size_t start = out.size();
  out.Push<uint32_t>(0);
  uint32_t count = 0;
  const LeafColumn* absent = nullptr;
  for (const Input& input : inputs_) {
    const LeafColumn& column = input.values;
    if (column.IsNull(0, row)) {
      absent = &column;
      continue;
    }
    // The reader gives a position whose type varies a column for each type, named by the position.
    if (absent != nullptr && !(column.name() + "_").starts_with(fmt::format("tensor_{}_", count))) {
      absent->Refuse("tensors have no names, so one cannot be absent before another");
    }
    std::string descriptor(1, Tag(1, kVarint));
    AppendVarint(descriptor, input.type_id);
    for (const int64_t size : column.Dimensions(row)) {
      descriptor.push_back(Tag(2, kVarint));
      AppendVarint(descriptor, size);
    }
    out.Push<uint32_t>(0);
    AppendLod(input.lod, row, out);
    out.Push<uint32_t>(0);
    out.Push<uint32_t>(descriptor.size());
    out.Append(AsBytes(descriptor));
    AppendValues(column, row, out);
    ++count;
  }
  if (absent != nullptr && count == 0) absent->Refuse("a record needs at least one tensor");
  if (count == 0) throw BadData(Kind::kSchema, "a record needs at least one tensor");
  Store(out.data() + start, count);
}

}  // namespace recordmill::tensor
