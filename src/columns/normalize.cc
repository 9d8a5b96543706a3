#include "columns/normalize.h"

#include <arrow/extension_type.h>
#include <arrow/util/key_value_metadata.h>

#include "base/fail.h"
#include "recordmill/inner_field.h"

namespace recordmill {
namespace {

using Id = arrow::Type;

TypePtr MarkedType(const TypePtr& type) {
  const auto inner = [](const std::shared_ptr<arrow::Field>& field, const std::string& name) {
    return InnerField(name, MarkedType(field->type()), field->nullable());
  };
  if (type->id() == Id::STRUCT) {
    arrow::FieldVector members;
    for (const auto& member : type->fields()) members.push_back(inner(member, member->name()));
    return arrow::struct_(members);
  }
  if (type->id() == Id::MAP) {
    const auto& map = static_cast<const arrow::MapType&>(*type);
    return arrow::map(MarkedType(map.key_type()), inner(map.item_field(), "value"));
  }
  if (type->num_fields() == 0) return type;
  return NormalGroupType(*type, {inner(type->field(0), "item")});
}

}  // namespace

TypePtr Unwrapped(const TypePtr& type) {
  if (type->id() == Id::EXTENSION) {
    return Unwrapped(static_cast<const arrow::ExtensionType&>(*type).storage_type());
  }
  if (type->id() == Id::DICTIONARY) {
    return Unwrapped(static_cast<const arrow::DictionaryType&>(*type).value_type());
  }
  return type;
}

TypePtr NormalLeafType(const TypePtr& type) {
  const Id::type id = type->id();
  if (arrow::is_string(id) || id == Id::STRING_VIEW) return arrow::large_utf8();
  if (arrow::is_binary(id) || id == Id::BINARY_VIEW || id == Id::FIXED_SIZE_BINARY) {
    return arrow::large_binary();
  }
  if (id == Id::DECIMAL32 || id == Id::DECIMAL64) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(*type);
    return arrow::decimal128(decimal.precision(), decimal.scale());
  }
  return type;
}

TypePtr NormalGroupType(const arrow::DataType& type, const arrow::FieldVector& children) {
  if (type.id() == Id::STRUCT) return arrow::struct_(children);
  if (type.id() == Id::MAP) return std::make_shared<arrow::MapType>(children[0]);
  if (type.id() != Id::FIXED_SIZE_LIST) return arrow::large_list(children[0]);
  const int32_t size = static_cast<const arrow::FixedSizeListType&>(type).list_size();
  if (size < 0) Corrupt("the schema has a list of {} items", size);
  return arrow::fixed_size_list(children[0], size);
}

std::shared_ptr<arrow::Field> WithInnerMarks(const std::shared_ptr<arrow::Field>& field) {
  return field->type()->num_fields() == 0 ? field : field->WithType(MarkedType(field->type()));
}

std::shared_ptr<const arrow::KeyValueMetadata> UserMetadata(const arrow::KeyValueMetadata* all) {
  if (all == nullptr) return nullptr;
  auto kept = std::make_shared<arrow::KeyValueMetadata>();
  for (const auto& [key, value] : all->sorted_pairs()) {
    if (!key.starts_with("ARROW:") && !key.starts_with("PARQUET:")) kept->Append(key, value);
  }
  return kept->size() > 0 ? kept : nullptr;
}

}  // namespace recordmill
