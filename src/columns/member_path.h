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

/// Finds the member that `name` spells. Field names may contain slashes; the longest match wins.
std::optional<Member> FindMember(const arrow::FieldVector& fields, std::string_view name);

/// Returns `type` with only the members on `path`. A struct that lacks the next one is left empty.
TypePtr PrunedType(const TypePtr& type, std::span<const std::string> path);

/// Returns the member's field as a column called `name`. `column` must have the member.
std::shared_ptr<arrow::Field> MemberField(const arrow::Field& column,
                                          std::span<const std::string> path, std::string name);

/// Returns the member's values, which are null wherever a struct around them is null. The result
/// shares buffers with `column`.
ArrayPtr MemberArray(const ArrayPtr& column, std::span<const std::string> path);

}  // namespace recordmill
