#pragma once

// Names such as "a/b": the member b of the struct a. Lists on the way stay around the member.

#include "columns/types.h"

namespace recordmill {

/// The names of the members on the way down from a column.
using MemberPath = std::vector<std::string>;

struct Member {
  int column;  ///< Its place among the fields.
  MemberPath path;
};

/// What `name` spells among `fields`. Names may hold slashes themselves, and the longest wins.
std::optional<Member> FindMember(const arrow::FieldVector& fields, std::string_view name);

/// `type` with only the members on `path`. A struct that lacks the next one has none left.
TypePtr PrunedType(const TypePtr& type, std::span<const std::string> path);

/// The member as a column of its own. `column` has it.
std::shared_ptr<arrow::Field> MemberField(const arrow::Field& column,
                                          std::span<const std::string> path, std::string name);

/// The member's values, which are null where a struct around them is. Shares buffers with `column`.
ArrayPtr MemberArray(const ArrayPtr& column, std::span<const std::string> path);

}  // namespace recordmill
