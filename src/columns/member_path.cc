#include "columns/member_path.h"

#include <arrow/util/bit_util.h>

#include <cassert>

#include "columns/normalize.h"
#include "recordmill/inner_field.h"

namespace recordmill {
namespace {

using Path = std::span<const std::string>;

bool IsList(const TypePtr& type) { return !ShapeOf(type).empty(); }

/// Returns the position of the first field with that name, or -1.
int PlaceOf(const arrow::FieldVector& fields, std::string_view name) {
  const auto found = std::ranges::find_if(fields, [&](const auto& f) { return f->name() == name; });
  return found == fields.end() ? -1 : static_cast<int>(found - fields.begin());
}

/// Appends the names that `name` spells to `path`.
bool Spell(const arrow::FieldVector& fields, std::string_view name, MemberPath& path) {
  for (size_t end = name.size(); end != std::string_view::npos && end > 0;
       end = name.rfind('/', end - 1)) {
    const int place = PlaceOf(fields, name.substr(0, end));
    if (place < 0) continue;
    path.push_back(fields[place]->name());
    if (end == name.size()) return true;
    const TypePtr element = ElementType(fields[place]->type());
    const bool is_struct = element->id() == arrow::Type::STRUCT;
    if (is_struct && Spell(element->fields(), name.substr(end + 1), path)) return true;
    path.pop_back();
  }
  return false;
}

struct Found {
  TypePtr type;
  bool nullable;
};

Found Descend(const TypePtr& type, bool nullable, Path path) {
  if (path.empty()) return {type, nullable};
  if (IsList(type)) {
    const Found item = Descend(type->field(0)->type(), InnerMayBeNull(*type->field(0)), path);
    return {NormalGroupType(*type, {InnerField("item", item.type, item.nullable)}), nullable};
  }
  const int place = PlaceOf(type->fields(), path[0]);
  assert(place >= 0);
  const arrow::Field& member = *type->field(place);
  return Descend(member.type(), nullable || InnerMayBeNull(member), path.subspan(1));
}

/// Returns `member`, made null wherever the struct around it is null.
ArrayPtr WithNullsOf(const arrow::ArrayData& parent, const arrow::ArrayData& member) {
  ArrayPtr merged = member.Copy();
  if (parent.GetNullCount() == 0 || member.type->id() == arrow::Type::NA) return merged;
  Buffer bits = Buffer::Zeros(CeilDiv<int64_t>(member.offset + member.length, 8));
  int64_t nulls = member.length;
  for (int64_t row = 0; row < member.length; ++row) {
    if (!parent.IsValid(row) || !member.IsValid(row)) continue;
    arrow::bit_util::SetBit(bits.data(), member.offset + row);
    --nulls;
  }
  merged->buffers[0] = bits.Finish();
  merged->null_count = nulls;
  return merged;
}

}  // namespace

std::optional<Member> FindMember(const arrow::FieldVector& fields, std::string_view name) {
  MemberPath path;
  if (!Spell(fields, name, path)) return std::nullopt;
  return Member{PlaceOf(fields, path[0]), {path.begin() + 1, path.end()}};
}

TypePtr PrunedType(const TypePtr& type, Path path) {
  if (path.empty()) return type;
  const auto pruned = [](const std::shared_ptr<arrow::Field>& field, Path below) {
    return field->WithType(PrunedType(field->type(), below));
  };
  if (IsList(type)) return NormalGroupType(*type, {pruned(type->field(0), path)});
  if (type->id() != arrow::Type::STRUCT) return type;
  const int place = PlaceOf(type->fields(), path[0]);
  if (place < 0) return arrow::struct_(arrow::FieldVector());
  return arrow::struct_({pruned(type->field(place), path.subspan(1))});
}

std::shared_ptr<arrow::Field> MemberField(const arrow::Field& column, Path path, std::string name) {
  const Found found = Descend(column.type(), column.nullable(), path);
  return arrow::field(std::move(name), found.type, found.nullable);
}

ArrayPtr MemberArray(const ArrayPtr& column, Path path) {
  if (path.empty()) return column;
  if (IsList(column->type)) {
    ArrayPtr lists = column->Copy();
    lists->child_data[0] = MemberArray(column->child_data[0], path);
    lists->type = Descend(column->type, true, path).type;
    return lists;
  }
  const ArrayPtr& member = column->child_data[PlaceOf(column->type->fields(), path[0])];
  return MemberArray(WithNullsOf(*column, *member->Slice(column->offset, column->length)),
                     path.subspan(1));
}

}  // namespace recordmill
