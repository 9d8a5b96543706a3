#include "payloads/tfds/column.h"

#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>

#include "base/fail.h"
#include "columns/sample_axis.h"
#include "images/column.h"

namespace recordmill {
namespace {

using Encoding = Feature::Encoding;

// An empty array of shape (n, 0) takes no bytes to store, but n offsets to hold.
constexpr int64_t kMaxEmptyLists = int64_t{1} << 20;

int64_t KnownProduct(std::span<const int64_t> shape) {
  int64_t product = 1;
  for (const int64_t size : shape) product *= size == Feature::kVarying ? 1 : size;
  return product;
}

ValueKind KindFor(const arrow::DataType& type) {
  if (arrow::is_floating(type.id())) return ValueKind::kFloat;
  return arrow::is_primitive(type.id()) ? ValueKind::kInt64 : ValueKind::kBytes;
}

TypePtr StoredType(ValueKind kind) {
  if (kind == ValueKind::kBytes) return arrow::large_binary();
  return kind == ValueKind::kFloat ? arrow::float32() : arrow::int64();
}

/// TFDS stores uint64 by its bits. It does not check that text is UTF-8, so as in Parquet only the
/// value that is not should fail, once it is used.
bool IsStoredAsIs(const arrow::DataType& type) {
  return type.id() == arrow::Type::UINT64 || type.id() == arrow::Type::LARGE_STRING;
}

template <typename... Args>
[[noreturn]] void Misfit(fmt::format_string<Args...> cause, Args&&... args) {
  throw BadData(Kind::kSchema, fmt::format(cause, std::forward<Args>(args)...));
}

}  // namespace

/// A fresh column of no, one fixed or one varying axis, seen as runs of flat values.
class TfdsColumn::Lists {
 public:
  explicit Lists(const ArrayPtr& column) : values_(column) {
    const std::vector<int64_t> shape = ShapeOf(column->type);
    if (shape.empty()) return;
    values_ = column->child_data[0];
    size_ = shape[0];
    if (size_ == Feature::kVarying) offsets_ = column->GetValues<int64_t>(1);
  }

  const ArrayPtr& values() const { return values_; }
  int64_t begin(int64_t row) const { return offsets_ != nullptr ? offsets_[row] : row * size_; }
  int64_t size(int64_t row) const { return begin(row + 1) - begin(row); }
  std::span<const int64_t> integers(int64_t row) const {
    return {values_->GetValues<int64_t>(1) + begin(row), static_cast<size_t>(size(row))};
  }
  int64_t RowOfValue(int64_t value) const {
    int64_t row = 0;
    while (begin(row + 1) <= value) ++row;
    return row;
  }

 private:
  ArrayPtr values_;
  const int64_t* offsets_ = nullptr;
  int64_t size_ = 1;
};

/// Gathers the lengths along each varying axis, and then puts the axes around flat values.
class TfdsColumn::Axes {
 public:
  explicit Axes(std::span<const int64_t> shape)
      : shape_(shape), offsets_(shape.size()), totals_(shape.size()) {
    for (Buffer& offsets : offsets_) offsets.Push<int64_t>(0);
  }

  void Add(size_t axis, int64_t length, int64_t times = 1) {
    if (length < 0 || (shape_[axis] != Feature::kVarying && length != shape_[axis])) {
      Misfit("axis {} has length {}", axis, length);
    }
    if (shape_[axis] != Feature::kVarying) return;
    for (int64_t i = 0; i < times; ++i) offsets_[axis].Push(totals_[axis] += length);
  }

  /// A dense array of `values` elements, whose axes are those from `axis` on.
  void AddBlock(size_t axis, std::span<const int64_t> sizes, int64_t values) {
    int64_t count = 1;
    for (const int64_t size : sizes) {
      const int64_t lists = count;
      if (__builtin_mul_overflow(lists, size, &count) || count > std::max(values, kMaxEmptyLists)) {
        count = -1;
        break;
      }
      Add(axis++, size, lists);
    }
    if (count != values) Misfit("{} values do not fill the shape", values);
  }

  ArrayPtr Around(ArrayPtr values, int64_t count, size_t axis = 0) {
    if (axis == shape_.size()) return values;
    if (shape_[axis] == Feature::kVarying) {
      return ListArray(std::move(offsets_[axis]),
                       Around(std::move(values), totals_[axis], axis + 1));
    }
    return FixedListArray(count, shape_[axis],
                          Around(std::move(values), count * shape_[axis], axis + 1));
  }

 private:
  std::span<const int64_t> shape_;
  std::vector<Buffer> offsets_;
  std::vector<int64_t> totals_;
};

TfdsColumn::TfdsColumn(TfdsLeaf leaf) : leaf_(std::move(leaf)), axes_(leaf_.sequence) {
  const bool plain = leaf_.encoding == Encoding::kNone;
  const bool shaped = leaf_.has_stored_shape();
  const bool ragged = leaf_.sequence.size() > 1;
  if (plain || shaped) axes_.insert(axes_.end(), leaf_.shape.begin(), leaf_.shape.end());
  if (plain) item_values_ = KnownProduct(leaf_.shape);

  const auto add_key = [&](const std::string& key, ValueKind kind) {
    keys_.push_back({.name = key, .key = key, .kind = kind});
  };
  const ValueKind kind = plain ? KindFor(*leaf_.dtype) : ValueKind::kBytes;
  const std::string base = leaf_.name + (shaped ? "/value" : "");
  const std::string flat = ragged ? "/ragged_flat_values" : "";
  add_key(base + flat, kind);
  for (size_t level = 1; level < leaf_.sequence.size(); ++level) {
    add_key(fmt::format("{}/ragged_row_lengths_{}", base, level - 1), ValueKind::kInt64);
  }
  if (shaped) add_key(leaf_.name + "/shape" + flat, ValueKind::kInt64);
  // With a count, the Example decoder checks each record, and leaves room for absent values.
  if (!ragged && std::ranges::count(axes_, Feature::kVarying) == 0 && KnownProduct(axes_) > 0 &&
      KnownProduct(axes_) <= INT32_MAX) {
    keys_[0].count = KnownProduct(axes_);
    keys_[0].nullable = leaf_.optional;
  }

  const TypePtr element = shaped || plain ? leaf_.dtype : arrow::large_binary();
  const arrow::Field values(leaf_.name, StoredType(kind), false);
  if (shaped) {
    const Feature tensor{
        .dtype = element, .shape = std::vector{Feature::kVarying}, .encoding = leaf_.encoding};
    cast_.emplace(leaf_.name, tensor, values);
  } else if (!element->Equals(values.type()) && !IsStoredAsIs(*element)) {
    cast_.emplace(leaf_.name, Feature{.dtype = element}, values);
  }
  field_ = arrow::field(leaf_.name, ShapedType(element, axes_), leaf_.optional && !ragged);
  if (leaf_.encoding == Encoding::kImage) {
    field_ = WithPixelFormat(*field_, leaf_.dtype, leaf_.shape.back());
  }
  if (leaf_.in_rlds_steps) {
    field_ = field_->WithMergedMetadata(arrow::key_value_metadata({kSampleAxisKey}, {"0"}));
  }
}

std::optional<Feature> TfdsColumn::conversion() const {
  if (leaf_.has_stored_shape() || leaf_.encoding == Encoding::kNone) return std::nullopt;
  std::vector<int64_t> shape = leaf_.sequence;
  shape.insert(shape.end(), leaf_.shape.begin(), leaf_.shape.end());
  return Feature{.dtype = leaf_.dtype,
                 .shape = std::move(shape),
                 .optional = field_->nullable(),
                 .encoding = leaf_.encoding};
}

void TfdsColumn::AddFlatRow(int64_t values, Axes& axes) const {
  const int64_t known = KnownProduct(axes_);
  std::vector<int64_t> sizes = axes_;
  std::ranges::replace(sizes, Feature::kVarying, known == 0 ? 0 : values / known);
  axes.AddBlock(0, sizes, values);
}

int64_t TfdsColumn::AddRaggedRow(std::span<const Lists> lengths, int64_t row, Axes& axes) const {
  int64_t items = lengths.front().size(row);
  axes.Add(0, items);
  for (size_t level = 0; level < lengths.size(); ++level) {
    if (lengths[level].size(row) != items) {
      Misfit("level {} has {} row lengths for {} rows", level, lengths[level].size(row), items);
    }
    items = 0;
    for (const int64_t length : lengths[level].integers(row)) {
      if (length > INT32_MAX - items) Misfit("a row length is {}", length);
      axes.Add(level + 1, length);
      items += length;
    }
  }
  return items;
}

void TfdsColumn::AddShapedItems(const Lists& shapes, int64_t row, const Lists& tensors,
                                int64_t first, int64_t items, Axes& axes) const {
  const size_t rank = leaf_.shape.size();
  const std::span<const int64_t> sizes = shapes.integers(row);
  if (sizes.size() != items * rank)
    Misfit("{} sizes are stored for {} arrays", sizes.size(), items);
  for (int64_t i = 0; i < items; ++i) {
    axes.AddBlock(leaf_.sequence.size(), sizes.subspan(i * rank, rank), tensors.size(first + i));
  }
}

ArrayPtr TfdsColumn::Build(std::span<const ArrayPtr> stored) const {
  const std::vector<Lists> lists(stored.begin(), stored.end());
  const Lists& flat = lists.front();
  const int64_t rows = stored[0]->length;

  ArrayPtr values = flat.values()->Copy();
  values->buffers[0] = nullptr;
  values->null_count = 0;
  try {
    if (cast_) values = cast_->Apply(values);
  } catch (const BadRow& bad) {
    throw BadRow(flat.RowOfValue(static_cast<int64_t>(bad.row)), bad);
  }
  if (!cast_) values->type = ElementType(field_->type());

  const size_t levels = leaf_.sequence.size();
  const bool shaped = leaf_.has_stored_shape();
  const Lists tensors(values);
  Axes axes(axes_);
  for (int64_t row = 0; row < rows && !keys_[0].count; ++row) {
    try {
      const int64_t count = flat.size(row);
      if (levels > 1) {
        const int64_t items = AddRaggedRow(std::span(lists).subspan(1, levels - 1), row, axes);
        if (item_values_ == 0 ? count != 0
                              : count % item_values_ != 0 || count / item_values_ != items) {
          Misfit("the row lengths add up to {}, but there are {} values", items, count);
        }
      } else if (!shaped || (field_->nullable() && stored[0]->IsNull(row))) {
        AddFlatRow(count, axes);
        continue;
      } else if (levels == 1) {
        axes.Add(0, count);
      } else if (count != 1) {
        Misfit("{} arrays are stored", count);
      }
      if (shaped) AddShapedItems(lists.back(), row, tensors, flat.begin(row), count, axes);
    } catch (const BadData& bad) {
      throw BadRow(row, bad.kind(),
                   fmt::format("'{}' is declared {}, but {}", leaf_.name, TypeName(field_->type()),
                               bad.what()));
    }
  }
  ArrayPtr column = axes.Around(shaped ? tensors.values() : values, rows);
  if (field_->nullable()) {
    column->buffers[0] = stored[0]->buffers[0];
    column->null_count = stored[0]->GetNullCount();
  }
  return column;
}

}  // namespace recordmill
