#include "columns/unify.h"

#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include "base/fail.h"
#include "columns/cast.h"
#include "columns/merge.h"
#include "columns/null_array.h"

namespace recordmill {
namespace {

using Id = arrow::Type;

/// Returns `a`, with each fixed axis made varying whose size differs in `b`.
TypePtr Loosen(const TypePtr& a, const TypePtr& b) {
  if (!IsAxis(*a) || !IsAxis(*b)) return a;
  return MergeAxes(*a, *b, a->field(0)->WithType(Loosen(a->field(0)->type(), b->field(0)->type())));
}

[[noreturn]] void RefuseClash(const std::string& column, const TypeMerger::Clash& clash) {
  throw BadData(Kind::kSchema, fmt::format("column '{}': it holds {} here, but {} in earlier rows",
                                           column, TypeName(clash.b), TypeName(clash.a)));
}

/// Whether Arrow's cast either keeps each value or fails. Some of its casts do neither: they round
/// floats, parse text or drop struct members silently.
bool CastIsChecked(const TypePtr& from, const TypePtr& to, const std::string& column) {
  TypeMerger merger(MergeFor::kWriting);
  const TypePtr merged = merger.Merge(to, from);
  if (!merged) RefuseClash(column, merger.clash());
  const TypePtr element = ElementType(to);
  const TypePtr common = ElementType(merged);
  if (element->id() == Id::STRUCT) return common->Equals(*element);
  return !arrow::is_floating(element->id()) || !arrow::is_floating(ElementType(from)->id()) ||
         common->Equals(*element);
}

}  // namespace

std::shared_ptr<arrow::Schema> UnifySchemas(const std::shared_ptr<arrow::Schema>& earlier,
                                            const arrow::Schema& later) {
  if (earlier->Equals(later)) return earlier;
  TypeMerger merger(MergeFor::kWriting);
  std::optional<arrow::FieldVector> fields = merger.MergeFields(earlier->fields(), later.fields());
  if (!fields) RefuseClash(merger.clash().field, merger.clash());
  return arrow::schema(*std::move(fields), earlier->metadata());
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
