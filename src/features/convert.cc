#include "features/convert.h"

#include "base/fail.h"
#include "base/limits.h"
#include "columns/cast.h"
#include "columns/null_array.h"
#include "columns/take.h"
#include "features/buckets.h"
#include "features/encodings.h"
#include "features/json_values.h"
#include "features/tensor_proto.h"
#include "images/column.h"
#include "images/image_files.h"

namespace recordmill {
namespace {

using Encoding = Feature::Encoding;
using Shape = std::vector<int64_t>;

bool Varies(int64_t size) { return size == Feature::kVarying; }

/// Returns the product of a shape's fixed axes. Throws BadData if such a value could never be held.
int64_t FixedElements(const Shape& shape, const arrow::DataType& dtype) {
  kMaxNesting.Check("a shape's rank", shape.size());
  int64_t elements = 1;
  uint64_t bytes = std::max(dtype.byte_width(), 1);
  for (const int64_t size : shape) {
    if (Varies(size)) continue;
    if (size < 0) throw BadData(Kind::kInvalidArgument, "an axis has a negative size");
    if (size > INT32_MAX) throw BadData(Kind::kLimit, "an axis has more than 2^31 - 1 elements");
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes)) bytes = UINT64_MAX;
    kMaxRecordBytes.Check("a declared size", bytes);
    elements *= size;
  }
  return elements;
}

/// Returns how many of the outer stored axes must be kept as they are. Nested::Build() can work out
/// the size of only one varying axis by division, so all varying axes but the last must be kept.
size_t AxesToKeep(const Shape& shape, const Shape& stored) {
  size_t kept =
      stored.size() > 1 && !shape.empty() && Varies(shape[0]) && Varies(stored[0]) ? 1 : 0;
  std::optional<size_t> last;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!Varies(shape[axis])) continue;
    if (last) kept = *last + 1;
    last = axis;
  }
  return kept;
}

/// Fills in the dtype and shape, where the feature leaves them to the data.
void ResolveFeature(Feature& feature, const TypePtr& stored, const Conversion::Sample& sample) {
  Shape shape = ShapeOf(stored);
  TypePtr element = ElementType(stored);
  if (feature.encoding == Encoding::kImage) element = ImageFileType(element);
  const bool unknown = element->id() == arrow::Type::NA;
  if (feature.encoding != Encoding::kNone && !unknown &&
      !arrow::is_base_binary_like(element->id())) {
    throw BadData(Kind::kSchema,
                  fmt::format("an encoding needs bytes, and it holds {}", TypeName(stored)));
  }
  if (feature.encoding == Encoding::kImage) return;
  if (feature.encoding == Encoding::kTensor) {
    const ArrayPtr row =
        sample && !unknown && !(feature.shape && feature.dtype) ? sample() : nullptr;
    const ArrayPtr values = row ? Nested(row).values : nullptr;
    if (values && values->length > 0) {
      const TensorProto tensor(BytesAt(*values, 0));
      shape.insert(shape.end(), tensor.shape().begin(), tensor.shape().end());
      if (tensor.type()) element = tensor.type();
    }
  } else if (feature.encoding != Encoding::kNone) {
    if (!feature.dtype || !IsNumber(*feature.dtype)) {
      throw BadData(Kind::kInvalidArgument, "the raw and zlib encodings need a numeric dtype");
    }
    shape.push_back(Feature::kVarying);
  } else if (feature.dtype && !unknown && !CanCast(*element, *feature.dtype)) {
    throw BadData(Kind::kSchema, fmt::format("it holds {}, which cannot be read as {}",
                                             TypeName(stored), TypeName(feature.dtype)));
  }
  if (!feature.dtype) feature.dtype = element;
  if (!feature.shape) {
    const bool listed =
        unknown && shape.empty() && feature.default_value && feature.default_value->length() != 1;
    feature.shape = listed ? Shape{feature.default_value->length()} : shape;
  }
}

/// Each row becomes one JSON text, whatever lists it had.
void ResolveJsonFeature(Feature& feature, const TypePtr& stored) {
  const arrow::Type::type element = ElementType(stored)->id();
  if (element != arrow::Type::NA && !arrow::is_base_binary_like(element)) {
    throw BadData(Kind::kSchema,
                  fmt::format("the json encoding needs text, and it holds {}", TypeName(stored)));
  }
  if ((feature.dtype && !arrow::is_string(feature.dtype->id())) ||
      (feature.shape && !feature.shape->empty()) || feature.buckets != 0 || feature.sparse) {
    throw BadData(Kind::kInvalidArgument,
                  "the json encoding gives values as they were written, so it takes no dtype, "
                  "shape, buckets or sparse");
  }
  feature.dtype = arrow::large_utf8();
  feature.shape = Shape{};
}

/// A declaration may widen a sparse column, so that several data sets agree.
int64_t DimensionFor(const Feature& feature, const arrow::Field& stored) {
  const int64_t found = *SparseDim(stored);
  if (!feature.shape || feature.shape->empty() || Varies(feature.shape->back())) return found;
  if (feature.shape->back() >= found) return feature.shape->back();
  throw BadData(Kind::kSchema, fmt::format("its sparse dimension is {}, more than the declared {}",
                                           found, feature.shape->back()));
}

ArrayPtr CastSparse(const ArrayPtr& stored, const TypePtr& dtype) {
  Nested column(stored);
  column.values = column.values->Copy();
  ArrayPtr& values = column.values->child_data[1];
  try {
    values = CastValues(values, dtype);
  } catch (const BadRow& bad) {
    throw BadRow(column.RowAt(column.axes.size(), static_cast<int64_t>(bad.row)), bad);
  }
  column.values->type = ElementType(SparseField({}, dtype, 0, false)->type());
  return column.Build(ShapeOf(stored->type), column.axes.size());
}

ArrayPtr DefaultRow(const Feature& feature) {
  ArrayPtr values = feature.default_value->data();
  if (values->length > 0 && !CanCast(*values->type, *feature.dtype)) {
    throw BadData(Kind::kInvalidArgument,
                  fmt::format("a default of {} cannot be read as {}", TypeName(values->type),
                              TypeName(feature.dtype)));
  }
  values = values->length > 0 ? CastValues(values, feature.dtype) : TakeRows(feature.dtype, {}, {});
  const Shape& shape = *feature.shape;
  if (values->length == 1) {
    const arrow::ArrayData* const one = values.get();
    const std::vector<RowOf> copies(FixedElements(shape, *feature.dtype), RowOf{0, 0});
    values = TakeRows(feature.dtype, {&one, 1}, copies);
  }
  // An axis that varies, but not last, has one item; or none, if there are no values.
  Nested row(FixedListArray(1, values->length, values));
  const size_t kept = AxesToKeep(shape, {});
  const int64_t size = values->length > 0 ? 1 : 0;
  int64_t items = 1;
  for (size_t level = 0; level < kept; ++level) {
    row.axes.insert(row.axes.end() - 1, {items, Varies(shape[level]) ? size : shape[level]});
    items *= row.axes[level].size;
  }
  row.axes.back() = {items, items > 0 ? values->length / items : 0};
  return row.Build(shape, kept);
}

}  // namespace

Conversion::Conversion(const std::string& name, Feature feature, const arrow::Field& stored,
                       const Sample& sample)
    : feature_(std::move(feature)) {
  const bool nullable = feature_.optional && !feature_.default_value;
  try {
    if (feature_.encoding == Encoding::kJson) {
      ResolveJsonFeature(feature_, stored.type());
      // JSON has a null of its own, so an absent value needs no `optional`.
      field_ = JsonTextField(name, stored.nullable() && !feature_.default_value);
      if (feature_.default_value) default_row_ = JoinJsonValues(*DefaultRow(feature_));
      return;
    }
    if (feature_.buckets != 0) {
      ResolveBucketFeature(feature_);
      Buckets::CheckIds(stored.type());
    }
    if (feature_.sparse || SparseDim(stored)) {
      if (!SparseDim(stored)) throw BadData(Kind::kSchema, "it is declared sparse, but is not");
      if (!feature_.dtype) feature_.dtype = ElementType(stored.type())->field(1)->type();
      if (!IsNumber(*feature_.dtype)) throw BadData(Kind::kSchema, "sparse values are numbers");
      field_ = SparseField(name, feature_.dtype, DimensionFor(feature_, stored), nullable);
    } else {
      ResolveFeature(feature_,
                     feature_.buckets != 0 ? Buckets::TypeFor(stored.type()) : stored.type(),
                     sample);
      const auto metadata = feature_.encoding == Encoding::kImage
                                ? SettleImages(feature_, stored)->metadata()
                                : stored.metadata();
      FixedElements(*feature_.shape, *feature_.dtype);
      field_ = arrow::field(name, ShapedType(feature_.dtype, *feature_.shape), nullable, metadata);
      if (feature_.default_value) default_row_ = DefaultRow(feature_);
    }
  } catch (const BadData& bad) {
    Fail(bad.kind(), {}, "column '{}': {}", name, bad.what());
  }
}

ArrayPtr Conversion::Apply(const ArrayPtr& stored) const {
  ArrayPtr column = feature_.buckets != 0 ? Buckets(feature_.buckets).Apply(stored) : stored;
  std::vector<RowOf> present;
  try {
    if (column->GetNullCount() == 0 && column->type->id() != arrow::Type::NA)
      return Convert(column);
    if (field_->nullable() && feature_.encoding == Encoding::kNone &&
        column->type->Equals(field_->type())) {
      return column;
    }
    std::vector<RowOf> merged;
    for (int64_t row = 0; row < column->length; ++row) {
      if (column->IsValid(row)) {
        merged.push_back({0, static_cast<int64_t>(present.size())});
        present.push_back({0, row});
      } else if (field_->nullable() || default_row_) {
        merged.push_back({1, 0});
      } else {
        present.clear();
        throw BadRow(row, Kind::kSchema,
                     "this record has no value; declare it optional, or give a default");
      }
    }
    const ArrayPtr stand_in = default_row_ ? default_row_ : NullArray(field_->type(), 1);
    const arrow::ArrayData* const all = column.get();
    const ArrayPtr converted =
        present.empty() ? stand_in : Convert(TakeRows(column->type, {&all, 1}, present));
    return TakeRows(field_->type(),
                    std::array<const arrow::ArrayData*, 2>{converted.get(), stand_in.get()},
                    merged);
  } catch (const BadRow& bad) {
    throw BadRow(present.empty() ? bad.row : present[bad.row].row, bad.kind(),
                 fmt::format("column '{}': {}", field_->name(), bad.what()));
  }
}

ArrayPtr Conversion::Convert(const ArrayPtr& stored) const {
  if (feature_.encoding == Encoding::kNone && stored->type->Equals(field_->type())) return stored;
  if (feature_.encoding == Encoding::kJson) return JoinJsonValues(*stored);
  if (SparseDim(*field_)) return CastSparse(stored, feature_.dtype);
  const Shape& shape = *feature_.shape;
  Nested column(stored);
  if (feature_.encoding == Encoding::kImage)
    return DecodeImages(std::move(column), feature_, *field_);
  if (column.values->type->id() == arrow::Type::NA) {
    // Lists of steps that all have no kind.
    column.values = NullArray(feature_.dtype, column.values->length);
  }
  const size_t level = column.axes.size();
  int64_t at = 0;
  try {
    if (column.values->length > 0 && feature_.encoding != Encoding::kNone &&
        column.values->GetNullCount() > 0) {
      while (column.values->IsValid(at)) ++at;
      throw BadData(Kind::kSchema, "a step has no value to decode");
    }
    if (feature_.encoding == Encoding::kTensor) {
      DecodeTensors(column, feature_.dtype, std::span(shape).subspan(std::min(level, shape.size())),
                    at);
    } else if (feature_.encoding != Encoding::kNone) {
      const uint64_t most =
          std::ranges::any_of(shape, Varies)
              ? UINT64_MAX
              : FixedElements(shape, *feature_.dtype) * std::max(feature_.dtype->byte_width(), 1);
      DecodeRaw(column, feature_.dtype, feature_.encoding == Encoding::kZlib, most, at);
    }
  } catch (const BadData& bad) {
    throw BadRow(column.RowAt(level, at), bad);
  }
  try {
    column.values = CastValues(column.values, feature_.dtype);
  } catch (const BadRow& bad) {
    throw BadRow(column.RowAt(column.axes.size(), static_cast<int64_t>(bad.row)), bad);
  }

  Shape found;
  for (const Nested::Axis& axis : column.axes) found.push_back(axis.size);
  size_t kept = feature_.encoding == Encoding::kTensor ? shape.size() : AxesToKeep(shape, found);
  // Each encoded value of a list has a length of its own, which dividing their sum would lose.
  if (feature_.encoding != Encoding::kNone && level < shape.size() &&
      std::equal(found.begin(), found.begin() + level, shape.begin())) {
    kept = std::max(kept, level);
  }
  if (kept > found.size()) {
    Fail(Kind::kSchema, {}, "column '{}': {} does not have the lengths that {} needs",
         field_->name(), TypeName(stored->type), TypeName(field_->type()));
  }
  return column.Build(shape, kept);
}

}  // namespace recordmill
