#include "columns/unify.h"

#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include "base/fail.h"
#include "columns/arrow_cast.h"
#include "columns/null_array.h"

namespace recordmill {
namespace {

using Id = arrow::Type;

bool IsList(const arrow::DataType& type) {
  return arrow::is_list_like(type.id()) && type.id() != Id::MAP;
}

// The axis of `a` if `b` has the same, or else a varying one, around `items`.
TypePtr CommonAxis(const arrow::DataType& a, const arrow::DataType& b, const TypePtr& items) {
  auto field = a.field(0)->WithType(items);
  if (a.id() == Id::LIST) return arrow::list(std::move(field));
  const auto* fixed = dynamic_cast<const arrow::FixedSizeListType*>(&a);
  const auto* other = dynamic_cast<const arrow::FixedSizeListType*>(&b);
  if (fixed == nullptr || other == nullptr || fixed->list_size() != other->list_size()) {
    return arrow::large_list(std::move(field));
  }
  return arrow::fixed_size_list(std::move(field), fixed->list_size());
}

TypePtr CommonNumber(const TypePtr& a, const TypePtr& b) {
  const bool floats = arrow::is_floating(a->id()) || arrow::is_floating(b->id());
  const bool alike = arrow::is_floating(a->id()) == arrow::is_floating(b->id()) &&
                     arrow::is_signed_integer(a->id()) == arrow::is_signed_integer(b->id());
  if (alike) return a->bit_width() >= b->bit_width() ? a : b;
  if (floats) return arrow::float64();
  if (a->id() == Id::UINT64 || b->id() == Id::UINT64) return arrow::uint64();
  return arrow::int64();
}

TypePtr CommonType(const TypePtr& a, const TypePtr& b, const std::string& column);

arrow::FieldVector CommonFields(arrow::FieldVector fields, const arrow::FieldVector& later,
                                const std::string& column) {
  std::unordered_map<std::string_view, std::shared_ptr<arrow::Field>> unmatched;
  for (const auto& field : later) unmatched[field->name()] = field;
  for (auto& field : fields) {
    const auto match = unmatched.extract(field->name());
    if (!match || match.mapped()->nullable()) field = field->WithNullable(true);
    if (!match) continue;
    const std::string& name = column.empty() ? field->name() : column;
    if (field->type()->id() == Id::NA) field = field->WithMetadata(match.mapped()->metadata());
    field = field->WithType(CommonType(field->type(), match.mapped()->type(), name));
  }
  for (const auto& field : later) {
    if (unmatched.contains(field->name())) fields.push_back(field->WithNullable(true));
  }
  return fields;
}

TypePtr CommonType(const TypePtr& a, const TypePtr& b, const std::string& column) {
  if (b->id() == Id::NA || a->Equals(*b)) return a;
  if (a->id() == Id::NA) return b;
  if (a->id() == Id::DICTIONARY) {
    return CommonType(static_cast<const arrow::DictionaryType&>(*a).value_type(), b, column);
  }
  if (b->id() == Id::DICTIONARY) return CommonType(b, a, column);
  if (IsList(*a) && IsList(*b)) {
    return CommonAxis(*a, *b, CommonType(a->field(0)->type(), b->field(0)->type(), column));
  }
  if (a->id() == Id::STRUCT && b->id() == Id::STRUCT) {
    return arrow::struct_(CommonFields(a->fields(), b->fields(), column));
  }
  if (arrow::is_numeric(a->id()) && arrow::is_numeric(b->id())) return CommonNumber(a, b);
  if (arrow::is_string(a->id()) && arrow::is_string(b->id())) return arrow::large_utf8();
  if (arrow::is_base_binary_like(a->id()) && arrow::is_base_binary_like(b->id())) {
    return arrow::large_binary();
  }
  throw BadData(Kind::kSchema, fmt::format("column '{}': it holds {} here, but {} in earlier rows",
                                           column, TypeName(b), TypeName(a)));
}

TypePtr Loosen(const TypePtr& a, const TypePtr& b) {
  if (!IsList(*a) || !IsList(*b)) return a;
  return CommonAxis(*a, *b, Loosen(a->field(0)->type(), b->field(0)->type()));
}

// Arrow's casts round floats, parse text and drop struct members without a word.
bool CastIsChecked(const TypePtr& from, const TypePtr& to, const std::string& column) {
  const TypePtr element = ElementType(to);
  const TypePtr common = ElementType(CommonType(to, from, column));
  if (element->id() == Id::STRUCT) return common->Equals(*element);
  return !arrow::is_floating(element->id()) || !arrow::is_floating(ElementType(from)->id()) ||
         common->Equals(*element);
}

}  // namespace

std::shared_ptr<arrow::Schema> UnifySchemas(const std::shared_ptr<arrow::Schema>& earlier,
                                            const arrow::Schema& later) {
  if (earlier->Equals(later)) return earlier;
  return arrow::schema(CommonFields(earlier->fields(), later.fields(), {}), earlier->metadata());
}

std::shared_ptr<arrow::Schema> LoosenAxes(const std::shared_ptr<arrow::Schema>& earlier,
                                          const arrow::Schema& later) {
  if (earlier->Equals(later)) return earlier;
  arrow::FieldVector fields = earlier->fields();
  for (auto& field : fields) {
    const auto match = later.GetFieldByName(field->name());
    if (match) field = field->WithType(Loosen(field->type(), match->type()));
  }
  return arrow::schema(std::move(fields), earlier->metadata());
}

BatchPtr Conform(const BatchPtr& batch, const std::shared_ptr<arrow::Schema>& schema) {
  const auto refuse = [](const std::string& name, const std::string& cause) {
    throw BadData(Kind::kSchema, fmt::format("column '{}': {}", name, cause));
  };
  for (const auto& field : batch->schema()->fields()) {
    if (batch->schema()->GetFieldIndex(field->name()) < 0) {
      refuse(field->name(), "two columns have this name");
    }
    if (schema->GetFieldIndex(field->name()) < 0) {
      refuse(field->name(), "it is not among the columns that are already written");
    }
  }
  std::vector<ArrayPtr> columns;
  for (const auto& field : schema->fields()) {
    const TypePtr& type = field->type();
    const int at = batch->schema()->GetFieldIndex(field->name());
    ArrayPtr column = at < 0 ? nullptr : batch->column_data(at);
    if (column == nullptr || column->type->id() == Id::NA) {
      column = NullArray(type, batch->num_rows());
    } else if (!column->type->Equals(*type)) {
      if (!CastIsChecked(column->type, type, field->name())) {
        refuse(field->name(), fmt::format("{} does not fit the {} that is already written",
                                          TypeName(column->type), TypeName(type)));
      }
      column = CastArray(column, type, field->name());
    }
    if (!field->nullable() && column->GetNullCount() > 0) {
      refuse(field->name(), "a value is absent, but the column is not nullable");
    }
    columns.push_back(std::move(column));
  }
  return MakeBatch(schema, batch->num_rows(), std::move(columns));
}

}  // namespace recordmill
