#include "payloads/json/plan.h"

#include <bit>

#include "recordmill/inner_field.h"

namespace recordmill::json {
namespace {

bool MayBeNull(const Shape& shape) { return shape.has(Shape::kNull | Shape::kAbsent); }

Plan JsonPlan(bool nullable, std::vector<std::string> path = {}) {
  return {.step = Plan::kJson,
          .type = arrow::large_utf8(),
          .nullable = nullable,
          .path = std::move(path)};
}

Plan ListPlan(Plan items, bool nullable) {
  Plan plan{Plan::kList, arrow::large_list(InnerField("item", items.type, items.nullable)),
            nullable};
  plan.children.push_back(std::move(items));
  return plan;
}

/// Where a value lies. Objects in a list are mostly a chat's messages and tools, which a template
/// prints; so in them the order of keys counts, and so does the difference between 1 and 1.0.
enum class Place { kOutsideLists, kInList, kInListedObject };

std::optional<Plan> TypedPlan(const Shape& shape, Place place);

std::optional<Plan> NumberPlan(const Shape& shape, Place place) {
  const bool nullable = MayBeNull(shape);
  if (shape.has(Shape::kPastUint64)) return std::nullopt;
  if (shape.has(Shape::kFloat)) {
    const bool exact =
        !shape.has(place == Place::kInListedObject ? Shape::kInteger : Shape::kPastDouble);
    return exact ? std::optional(Plan{Plan::kDouble, arrow::float64(), nullable}) : std::nullopt;
  }
  if (!shape.has(Shape::kPastInt64)) return Plan{Plan::kInt64, arrow::int64(), nullable};
  if (shape.has(Shape::kNegative)) return std::nullopt;
  return Plan{Plan::kUint64, arrow::uint64(), nullable};
}

std::optional<Plan> StructPlan(const Shape& shape, Place place) {
  if (place != Place::kOutsideLists) place = Place::kInListedObject;
  const bool keys_vary = shape.required != shape.members.size() ||
                         (place == Place::kInListedObject && shape.has(Shape::kReordered));
  // Parquet cannot store a struct with no members.
  if (keys_vary || shape.members.empty()) return std::nullopt;
  Plan plan{.step = Plan::kStruct, .nullable = MayBeNull(shape), .keys = shape.keys};
  arrow::FieldVector fields;
  for (size_t i = 0; i < shape.members.size(); ++i) {
    const std::string& key = shape.keys.name(i);
    std::optional<Plan> member = TypedPlan(shape.members[i], place);
    // Names cross Arrow's C interface as C strings.
    if (!member || key.find('\0') != std::string::npos) return std::nullopt;
    fields.push_back(InnerField(key, member->type, member->nullable));
    plan.children.push_back(*std::move(member));
  }
  plan.type = arrow::struct_(fields);
  return plan;
}

/// Nullopt if no one type holds the values exactly.
std::optional<Plan> TypedPlan(const Shape& shape, Place place) {
  const bool numbers = shape.has(Shape::kInteger | Shape::kFloat);
  const unsigned others =
      shape.seen & (Shape::kBool | Shape::kText | Shape::kList | Shape::kObject);
  if (shape.has(Shape::kUntracked) || std::popcount(others) + (numbers ? 1 : 0) > 1) {
    return std::nullopt;
  }
  const bool nullable = MayBeNull(shape);
  if (numbers) return NumberPlan(shape, place);
  if (shape.has(Shape::kBool)) return Plan{Plan::kBool, arrow::boolean(), nullable};
  if (shape.has(Shape::kText)) return Plan{Plan::kText, arrow::large_utf8(), nullable};
  if (shape.has(Shape::kObject)) return StructPlan(shape, place);
  if (!shape.has(Shape::kList)) return Plan{.nullable = true};
  std::optional<Plan> items = Plan{};
  if (shape.items) items = TypedPlan(*shape.items, std::max(place, Place::kInList));
  return items ? std::optional(ListPlan(*std::move(items), nullable)) : std::nullopt;
}

/// Adds the keys that `name` spells to `path`. A key may itself hold a slash, and the longest wins.
bool FindPath(const Shape& shape, std::string_view name, std::vector<std::string>& path) {
  for (size_t end = name.size(); end != std::string_view::npos && end > 0;
       end = name.rfind('/', end - 1)) {
    const std::optional<size_t> place = shape.keys.Find(name.substr(0, end));
    if (!place) continue;
    path.emplace_back(name.substr(0, end));
    if (end == name.size() || FindPath(shape.members[*place], name.substr(end + 1), path))
      return true;
    path.pop_back();
  }
  if (!shape.has(Shape::kUntracked)) return shape.items && FindPath(*shape.items, name, path);
  // Its keys are not known, so any may be there.
  for (size_t slash = 0; slash != std::string_view::npos; name.remove_prefix(slash + 1)) {
    slash = name.find('/');
    path.emplace_back(name.substr(0, slash));
  }
  return true;
}

std::optional<Plan> TypedPath(const Shape& shape, std::span<const std::string> path) {
  if (path.empty()) return TypedPlan(shape, Place::kOutsideLists);
  if (shape.has(Shape::kUntracked) || (shape.has(Shape::kList) && shape.has(Shape::kObject))) {
    return std::nullopt;
  }
  // A value that is neither a list nor an object has no member.
  const bool nullable =
      MayBeNull(shape) || shape.has(Shape::kBool | Shape::kInteger | Shape::kFloat | Shape::kText);
  if (shape.items) {
    std::optional<Plan> items = TypedPath(*shape.items, path);
    return items ? std::optional(ListPlan(*std::move(items), nullable)) : std::nullopt;
  }
  const std::optional<size_t> place = shape.keys.Find(path[0]);
  std::optional<Plan> member =
      place ? TypedPath(shape.members[*place], path.subspan(1)) : std::nullopt;
  if (!member) return std::nullopt;
  Plan plan{Plan::kMember, member->type, nullable || member->nullable, {}, {}, {path[0]}};
  plan.children.push_back(*std::move(member));
  return plan;
}

}  // namespace

std::shared_ptr<arrow::Field> Plan::AsField(std::string name) const {
  const bool json = step == kJson || (step == kMember && children[0].step == kJson);
  return json ? JsonTextField(std::move(name), nullable)
              : arrow::field(std::move(name), type, nullable);
}

Plan PlanColumn(const Shape& shape, bool as_json) {
  std::optional<Plan> typed = as_json ? std::nullopt : TypedPlan(shape, Place::kOutsideLists);
  return typed ? *std::move(typed) : JsonPlan(MayBeNull(shape));
}

std::optional<Plan> PlanPath(const Shape& root, std::string_view name) {
  std::vector<std::string> path;
  if (!FindPath(root, name, path)) return std::nullopt;
  if (std::optional<Plan> typed = TypedPath(root, path)) return typed;
  Plan plan{Plan::kMember, arrow::large_utf8(), true, {}, {}, {path[0]}};
  plan.children.push_back(JsonPlan(true, {path.begin() + 1, path.end()}));
  return plan;
}

}  // namespace recordmill::json
