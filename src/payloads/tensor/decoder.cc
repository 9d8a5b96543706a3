#include "payloads/tensor/decoder.h"

#include "columns/offsets.h"
#include "payloads/column_decoder.h"
#include "payloads/tensor/tensor_list.h"
#include "recordmill/options.h"

namespace recordmill::tensor {
namespace {

struct TensorColumn {
  std::shared_ptr<arrow::Field> field;
  TensorKind kind;
  bool lod;  // The tensor's LoD instead of its values.
};

class TensorBuilder {
 public:
  explicit TensorBuilder(const TensorColumn& column)
      : column_(column), shape_(ShapeOf(column.field->type())), axes_(shape_.size()) {}

  void Add(const std::vector<Tensor>& record) {
    const TensorKind& kind = column_.kind;
    const Tensor* tensor = kind.position < record.size() ? &record[kind.position] : nullptr;
    const bool present =
        tensor != nullptr && tensor->type_id == kind.type_id && tensor->dims.size() == kind.rank;
    present_.Push<uint8_t>(present);
    if (!present) return AddNull();
    if (column_.lod) {
      AddLod(*tensor);
    } else {
      AddValues(*tensor);
    }
  }

  ArrayPtr Finish() {
    const TypePtr element = ElementType(column_.field->type());
    if (element->id() == arrow::Type::BOOL) {
      for (uint8_t& flag : std::span(values_.data(), values_.size())) flag = flag != 0;
    }
    ArrayPtr array = NumberArray(element, std::move(values_));
    for (size_t axis = shape_.size(); axis-- > 0;) {
      array = shape_[axis] == Feature::kVarying
                  ? axes_[axis].Finish(array)
                  : FixedListArray(array->length / shape_[axis], shape_[axis], array);
    }
    return WithPresence(std::move(array), present_.bytes());
  }

 private:
  [[noreturn]] void Changed() const {
    throw BadData(Kind::kChanged,
                  fmt::format("column '{}' no longer fits its type", column_.field->name()));
  }

  void AddNull() {
    if (!column_.field->nullable()) Changed();
    if (!shape_.empty()) return axes_[0].Add(0);
    const auto width = CeilDiv<size_t>(column_.field->type()->bit_width(), 8);
    std::memset(values_.Extend(width), 0, width);
  }

  void AddLod(const Tensor& tensor) {
    axes_[0].Add(tensor.lod.size());
    for (const Bytes level : tensor.lod) {
      axes_[1].Add(level.size() / sizeof(int64_t));
      values_.Append(level);
    }
  }

  void AddValues(const Tensor& tensor) {
    int64_t lists = 1;
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      const int64_t size = tensor.dims[axis];
      if (shape_[axis] == Feature::kVarying) {
        for (int64_t list = 0; list < lists; ++list) axes_[axis].Add(size);
      } else if (shape_[axis] != size) {
        Changed();
      }
      lists *= size;
    }
    values_.Append(tensor.values);
  }

  const TensorColumn& column_;
  std::vector<int64_t> shape_;
  std::vector<OffsetsBuilder> axes_;
  Buffer values_;
  Buffer present_;
};

struct TensorReader {
  using Column = TensorColumn;

  std::vector<ArrayPtr> Read(const std::vector<Column>& columns, std::span<const Row> rows) const {
    std::vector<TensorBuilder> builders(columns.begin(), columns.end());
    ForEachRow(rows, [&](const Row& row) {
      const std::vector<Tensor> record = ParseTensorList(row.payload);
      for (TensorBuilder& builder : builders) builder.Add(record);
    });
    std::vector<ArrayPtr> arrays;
    for (TensorBuilder& builder : builders) arrays.push_back(builder.Finish());
    return arrays;
  }
};

std::vector<int64_t> ColumnShape(const TensorFigures& figures, bool nullable) {
  std::vector<int64_t> shape = figures.shape;
  for (int64_t& size : shape) {
    if (size == 0 || size > INT32_MAX) size = Feature::kVarying;
  }
  // A LoD cuts the first axis into sequences, and a null would cost a whole tensor of padding.
  if (!shape.empty() && (figures.lod || nullable)) shape[0] = Feature::kVarying;
  return shape;
}

}  // namespace

std::shared_ptr<const Decoder> MakeTensorDecoder(const Findings& found, Description description) {
  std::map<uint64_t, int> kinds_at;
  for (const auto& [kind, figures] : found.tensors) ++kinds_at[kind.position];

  std::vector<TensorColumn> columns;
  for (const auto& [kind, figures] : found.tensors) {
    const TypePtr element = ElementTypeOf(kind.type_id);
    std::string name = fmt::format("tensor_{}", kind.position);
    if (kinds_at[kind.position] > 1) name += fmt::format("_{}_{}d", TypeName(element), kind.rank);
    const bool nullable = figures.records < found.records;
    const TypePtr type = ShapedType(element, ColumnShape(figures, nullable));
    columns.push_back({arrow::field(name, type, nullable), kind, false});
    description.columns[name].present = static_cast<int64_t>(figures.records);
    if (figures.lod) {
      const TypePtr levels = arrow::large_list(arrow::large_list(arrow::int64()));
      columns.push_back({arrow::field(name + "_lod", levels, nullable), kind, true});
    }
  }
  description.payload = "tensors";
  return std::make_shared<ColumnDecoder<TensorReader>>(TensorReader{}, std::move(columns),
                                                       std::move(description));
}

}  // namespace recordmill::tensor
