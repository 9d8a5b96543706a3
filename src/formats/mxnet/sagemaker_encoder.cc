#include "formats/mxnet/sagemaker_encoder.h"

#include <set>

#include "base/wire_writer.h"
#include "formats/mxnet/sagemaker.h"

namespace recordmill::mxnet {
namespace {

constexpr uint8_t Sized(uint64_t number) { return Tag(number, kSized); }

ValueType TypeOf(const LeafColumn& column) {
  if (column.content() == LeafColumn::Content::kBytes) return ValueType::kBytes;
  if (column.content() == LeafColumn::Content::kInteger) return ValueType::kInt32;
  return column.element()->id() == arrow::Type::DOUBLE ? ValueType::kFloat64 : ValueType::kFloat32;
}

void AppendPacked(uint8_t tag, const LeafColumn& column, int64_t row, bool int32, Buffer& out) {
  column.VisitNumbers(column.Values(0, row), [&]<typename T>(std::span<const T> numbers) {
    if (numbers.empty()) return;
    if constexpr (std::is_floating_point_v<T>) {
      AppendSizedField(out, tag,
                       {reinterpret_cast<const uint8_t*>(numbers.data()), numbers.size_bytes()});
    } else {
      AppendMessage(out, tag, [&] {
        for (const T number : numbers) {
          if (int32 && !std::in_range<int32_t>(number)) {
            column.Refuse(
                fmt::format("{} does not fit in int32, SageMaker's only integer", number));
          }
          AppendVarint(out, static_cast<int64_t>(number));
        }
      });
    }
  });
}

void AppendTensor(const LeafColumn& values, const LeafColumn* indices, int64_t row, Buffer& out) {
  std::vector<int64_t> shape = values.Dimensions(row);
  if (values.content() == LeafColumn::Content::kBytes) {
    const Run run = values.Values(0, row);
    for (int64_t at = run.begin; at < run.end; ++at) {
      AppendSizedField(out, Sized(1), values.BytesAt(at));
    }
    return;
  }
  AppendPacked(Sized(1), values, row, true, out);
  if (indices != nullptr) {
    if (shape[0] != 1) values.Refuse("a SageMaker record holds one sparse sample, not a sequence");
    indices->CheckSparseIndices(indices->Values(0, row));
    AppendPacked(Sized(2), *indices, row, false, out);
    shape = {*values.sparse_dim()};
  } else if (shape.size() < 2) {
    return;
  }
  AppendMessage(out, Sized(3), [&] {
    for (const int64_t size : shape) AppendVarint(out, size);
  });
}

}  // namespace

SageMakerEncoder::SageMakerEncoder(const std::vector<LeafColumn>& columns) {
  std::set<std::pair<uint8_t, std::optional<std::string>>> taken;
  for (auto column = columns.begin(); column != columns.end(); ++column) {
    const LeafColumn* indices = column->sparse_dim() ? &*column++ : nullptr;
    const std::string name = column->whole_name();
    const size_t slash = name.find('/');
    const size_t field =
        std::ranges::find(kFieldNames, name.substr(0, slash)) - kFieldNames.begin();
    Entry entry{Sized(1), name, &*column, indices};
    if (field < kMapFields) {
      entry.tag = Sized(field + 1);
      entry.key = slash == std::string::npos ? "values" : name.substr(slash + 1);
    } else if (field < kFieldNames.size() && slash == std::string::npos && column->depth() == 0 &&
               column->content() == LeafColumn::Content::kBytes) {
      entry.tag = Sized(field + 1);
      entry.key.reset();
    }
    if (!taken.emplace(entry.tag, entry.key).second) column->Refuse("another has the same place");
    entries_.push_back(std::move(entry));
  }
  std::ranges::stable_sort(entries_, {}, &Entry::tag);
}

void SageMakerEncoder::Append(int64_t row, Buffer& out) const {
  for (const Entry& entry : entries_) {
    const LeafColumn& values = *entry.values;
    if (values.IsNull(0, row)) continue;
    AppendMessage(out, entry.tag, [&] {
      if (!entry.key) return out.Append(values.BytesAt(row));
      AppendSizedField(out, Sized(1), AsBytes(*entry.key));
      AppendMessage(out, Sized(2), [&] {
        AppendMessage(out, Sized(static_cast<uint8_t>(TypeOf(values))),
                      [&] { AppendTensor(values, entry.indices, row, out); });
      });
    });
  }
}

}  // namespace recordmill::mxnet
