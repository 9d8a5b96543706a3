#include "columns/leaf_column.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <unordered_set>

#include "base/status.h"
#include "columns/cast.h"
#include "recordmill/options.h"

namespace recordmill {
namespace {

using Id = arrow::Type;

ArrayPtr Retyped(const ArrayPtr& array, TypePtr type) {
  ArrayPtr copy = array->Copy();
  copy->type = std::move(type);
  return copy;
}

// The same values in a layout that LeafColumn knows, where there is one.
ArrayPtr Plain(const ArrayPtr& array, const std::string& name) {
  const arrow::DataType& type = *array->type;
  switch (type.id()) {
    case Id::EXTENSION:
      return Plain(Retyped(array, static_cast<const arrow::ExtensionType&>(type).storage_type()),
                   name);
    case Id::DICTIONARY:
      return Plain(CastArray(array, array->dictionary->type, name), name);
    case Id::STRING_VIEW:
      return CastArray(array, arrow::large_utf8(), name);
    case Id::BINARY_VIEW:
      return CastArray(array, arrow::large_binary(), name);
    case Id::DATE32:
    case Id::TIME32:
      return Retyped(array, arrow::int32());
    case Id::DATE64:
    case Id::TIME64:
    case Id::TIMESTAMP:
    case Id::DURATION:
      return Retyped(array, arrow::int64());
    default:
      return array;
  }
}

void AddLeaves(const std::string& name, std::vector<ArrayPtr> axes, ArrayPtr array,
               std::optional<int64_t> sparse_dim, std::vector<LeafColumn>& out) {
  array = Plain(array, name);
  while (arrow::is_list_like(array->type->id())) {
    axes.push_back(array);
    array = Plain(array->child_data[0], name);
  }
  if (array->type->id() != Id::STRUCT) {
    out.emplace_back(name, std::move(axes), std::move(array), sparse_dim);
    return;
  }
  const arrow::ArrayVector members = Unwrap(arrow::StructArray(array).Flatten(ArrowPool()));
  for (size_t i = 0; i < members.size(); ++i) {
    AddLeaves(name + "/" + array->type->field(i)->name(), axes, members[i]->data(), sparse_dim,
              out);
  }
}

}  // namespace

LeafColumn::LeafColumn(std::string name, std::vector<ArrayPtr> axes, ArrayPtr values,
                       std::optional<int64_t> sparse_dim)
    : name_(std::move(name)),
      arrays_(std::move(axes)),
      sparse_dim_(sparse_dim),
      element_(values->type) {
  if (element_->id() == Id::BOOL) values = CastArray(values, arrow::uint8(), name_);
  if (element_->id() == Id::HALF_FLOAT) values = CastArray(values, arrow::float32(), name_);
  stored_ = values->type->id();
  if (arrow::is_integer(stored_)) {
    content_ = Content::kInteger;
  } else if (arrow::is_floating(stored_)) {
    content_ = Content::kFloat;
  } else if (arrow::is_base_binary_like(stored_) || stored_ == Id::FIXED_SIZE_BINARY) {
    content_ = Content::kBytes;
  } else if (stored_ != Id::NA) {
    Refuse(fmt::format("the format has no type for {}", element_->ToString()));
  }
  if (stored_ != Id::NA && values->buffers.back()) values_ = values->buffers.back()->data();

  arrays_.push_back(std::move(values));
  levels_.reserve(arrays_.size());
  for (const ArrayPtr& array : arrays_) {
    const Id::type id = array->type->id();
    Level& level = levels_.emplace_back(Level{.all_null = id == Id::NA, .offset = array->offset});
    if (id != Id::NA && array->GetNullCount() > 0) level.validity = array->buffers[0]->data();
    if (id == Id::FIXED_SIZE_LIST) {
      level.fixed = static_cast<const arrow::FixedSizeListType&>(*array->type).list_size();
    } else if (id == Id::FIXED_SIZE_BINARY) {
      level.fixed = array->type->byte_width();
    } else if (arrow::offset_bit_width(id) == 32) {
      level.narrow = array->GetValues<int32_t>(1, 0);
    } else if (arrow::offset_bit_width(id) == 64) {
      level.wide = array->GetValues<int64_t>(1, 0);
    }
    if (&array != &arrays_.back()) {
      shape_.push_back(id == Id::FIXED_SIZE_LIST ? level.fixed : Feature::kVarying);
    }
  }
}

void LeafColumn::Refuse(const std::string& cause) const {
  throw BadData(Kind::kSchema, fmt::format("column '{}': {}", name_, cause));
}

void LeafColumn::FindNull(size_t level, Run run) const {
  for (int64_t at = run.begin; at < run.end; ++at) {
    if (!IsNull(level, at)) continue;
    Refuse(level == 0 ? "the format cannot hold an absent value here"
                      : "the format cannot hold a null inside a list");
  }
}

void LeafColumn::CheckSparseIndices(Run run) const {
  VisitNumbers(run, [&]<typename T>(std::span<const T> indices) {
    for (const T index : indices) {
      if constexpr (std::is_integral_v<T>) {
        if (std::cmp_greater_equal(index, 0) && std::cmp_less(index, *sparse_dim_)) continue;
      }
      Refuse(fmt::format("{} is no index into a dimension of {}", index, *sparse_dim_));
    }
  });
}

std::vector<int64_t> LeafColumn::Dimensions(int64_t row) const {
  std::vector<int64_t> sizes = shape_;
  Run run{row, row + 1};
  for (size_t level = 0; level < depth(); ++level) {
    const Run inside = Inside(level, run);
    if (sizes[level] == Feature::kVarying) {
      sizes[level] = run.size() == 0 ? 0 : inside.size() / run.size();
      for (int64_t at = run.begin; at < run.end; ++at) {
        if (Inside(level, {at, at + 1}).size() == sizes[level]) continue;
        Refuse("the format holds rectangular arrays, but this row's lists differ in length");
      }
    }
    run = inside;
  }
  return sizes;
}

std::vector<LeafColumn> LeafColumns(const arrow::RecordBatch& batch) {
  std::vector<LeafColumn> columns;
  columns.reserve(batch.num_columns());
  for (int i = 0; i < batch.num_columns(); ++i) {
    const arrow::Field& field = *batch.schema()->field(i);
    AddLeaves(field.name(), {}, batch.column_data(i), SparseDim(field), columns);
  }
  std::unordered_set<std::string_view> names(columns.size());
  for (const LeafColumn& column : columns) {
    if (!names.insert(column.name()).second) column.Refuse("two columns have this name");
  }
  return columns;
}

std::optional<LeafColumn> TakeColumn(std::vector<LeafColumn>& columns, std::string_view name) {
  const auto found = std::ranges::find(columns, name, &LeafColumn::name);
  if (found == columns.end()) return std::nullopt;
  LeafColumn taken = std::move(*found);
  columns.erase(found);
  return taken;
}

const LeafColumn* OnlyBytes(const std::vector<LeafColumn>& columns, std::string_view name) {
  if (columns.size() != 1 || (!name.empty() && columns[0].name() != name)) return nullptr;
  const bool bytes = columns[0].depth() == 0 && columns[0].content() == LeafColumn::Content::kBytes;
  return bytes ? columns.data() : nullptr;
}

std::string KeyText(const LeafColumn& column, int64_t row) {
  if (column.depth() > 0 || column.content() == LeafColumn::Content::kFloat) {
    column.Refuse("a key is one integer or one string");
  }
  const Run run = column.Values(0, row);
  if (column.content() == LeafColumn::Content::kBytes) {
    return std::string(AsText(column.BytesAt(row)));
  }
  std::string text;
  column.VisitNumbers(run, [&](auto numbers) { text = std::to_string(numbers[0]); });
  return text;
}

}  // namespace recordmill
