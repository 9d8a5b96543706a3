#include "formats/mxnet/sagemaker_columns.h"

#include <algorithm>

#include "columns/offsets.h"
#include "payloads/column_decoder.h"
#include "recordmill/options.h"

namespace recordmill::mxnet {
namespace {

TypePtr ArrowType(ValueType type) {
  if (type == ValueType::kBytes) return arrow::large_binary();
  if (type == ValueType::kInt32) return arrow::int32();
  return type == ValueType::kFloat32 ? arrow::float32() : arrow::float64();
}

class ValueBuilder {
 public:
  explicit ValueBuilder(const std::shared_ptr<arrow::Field>& field)
      : field_(*field), dimension_(SparseDim(field_)), shape_(ShapeOf(field_.type())) {
    element_ = ElementType(field_.type());
    if (dimension_) element_ = element_->field(1)->type();
    varying_ = !shape_.empty() && shape_[0] == Feature::kVarying;
    for (const int64_t axis : shape_) count_ *= axis;
  }

  void Add(const std::vector<NamedValue>& record) {
    const auto value = std::ranges::lower_bound(record, field_.name(), {}, &NamedValue::column);
    const bool present = value != record.end() && value->column == field_.name();
    present_.Push<uint8_t>(present);
    if (!present) return AddNull();
    if (dimension_) {
      AddKeys(*value);
    } else if (value->sparse || (!varying_ && std::cmp_not_equal(value->count, count_))) {
      Changed();
    }
    if (varying_) rows_.Add(dimension_ ? 1 : value->count);
    AddValues(*value);
  }

  ArrayPtr Finish() {
    ArrayPtr array = element_->id() == arrow::Type::LARGE_BINARY
                         ? strings_.Finish(element_)
                         : NumberArray(element_, std::move(numbers_));
    if (dimension_) array = samples_.Finish(SparseEntries(std::move(keys_), array));
    if (varying_) array = rows_.Finish(array);
    for (size_t axis = shape_.size(); !varying_ && axis-- > 0;) {
      array = FixedListArray(array->length / shape_[axis], shape_[axis], array);
    }
    return WithPresence(std::move(array), present_.bytes());
  }

 private:
  [[noreturn]] void Changed() const {
    throw BadData(Kind::kChanged,
                  fmt::format("column '{}' no longer fits its type", field_.name()));
  }

  void AddNull() {
    if (!field_.nullable()) Changed();
    if (varying_) return rows_.Add(0);
    if (element_->id() == arrow::Type::LARGE_BINARY) {
      for (int64_t i = 0; i < count_; ++i) strings_.Add({});
    } else {
      const size_t size = count_ * element_->byte_width();
      std::memset(numbers_.Extend(size), 0, size);
    }
  }

  void AddKeys(const NamedValue& value) {
    if (std::cmp_greater(value.dimension, *dimension_)) Changed();
    samples_.Add(value.count);
    for (const Bytes run : value.keys) {
      for (ByteReader in(run); !in.done();) keys_.Push(in.Varint());
    }
    for (uint64_t key = 0; !value.sparse && key < value.count; ++key) keys_.Push(key);
  }

  void AddValues(const NamedValue& value) {
    const bool widen = ArrowType(value.type)->id() != element_->id();
    if (widen && (element_->id() != arrow::Type::DOUBLE || value.type == ValueType::kBytes)) {
      Changed();
    }
    for (const Bytes run : value.values) {
      ByteReader in(run);
      if (value.type == ValueType::kBytes) {
        strings_.Add(run);
      } else if (value.type == ValueType::kInt32) {
        while (!in.done()) {
          const auto number = static_cast<int32_t>(in.Varint());
          if (widen) {
            numbers_.Push<double>(number);
          } else {
            numbers_.Push(number);
          }
        }
      } else if (widen) {
        while (!in.done()) numbers_.Push<double>(in.Fixed<float>());
      } else {
        numbers_.Append(run);
      }
    }
  }

  const arrow::Field& field_;
  std::optional<int64_t> dimension_;
  std::vector<int64_t> shape_;
  TypePtr element_;
  bool varying_ = false;
  int64_t count_ = 1;  // Of a fixed shape.
  OffsetsBuilder rows_;
  OffsetsBuilder samples_;
  Buffer keys_;
  Buffer numbers_;
  BytesBuilder strings_;
  Buffer present_;
};

}  // namespace

std::shared_ptr<arrow::Field> ValueField(const std::string& column, const ValueFigures& figures,
                                         uint64_t rows) {
  const TypePtr element = ArrowType(figures.type);
  const bool nullable = figures.records < rows;
  if (figures.sparse) {
    return SparseField(column, element, static_cast<int64_t>(figures.dimension), nullable);
  }
  return arrow::field(column, ShapedType(element, figures.shape), nullable);
}

std::vector<ArrayPtr> ReadValues(const arrow::FieldVector& fields, std::span<const Row> rows) {
  std::vector<ValueBuilder> builders(fields.begin(), fields.end());
  ForEachRow(rows, [&](const Row& row) {
    const std::vector<NamedValue> record = ParseSageMakerRecord(row.payload);
    for (ValueBuilder& builder : builders) builder.Add(record);
  });
  std::vector<ArrayPtr> arrays;
  for (ValueBuilder& builder : builders) arrays.push_back(builder.Finish());
  return arrays;
}

}  // namespace recordmill::mxnet
