#pragma once

// Converts the many Arrow types that files may declare to the few of columns/types.h.

#include "columns/types.h"

namespace recordmill {

/// Returns the type of the values themselves, without any extension or dictionary around them.
TypePtr Unwrapped(const TypePtr& type);

/// Normalises an unwrapped type that has no children. All text becomes large_utf8, all bytes become
/// large_binary, and decimals get at least 128 bits.
TypePtr NormalLeafType(const TypePtr& type);

/// Returns a normalised list, map or struct of the same kind as `type`, with these children.
TypePtr NormalGroupType(const arrow::DataType& type, const arrow::FieldVector& children);

/// Converts a field whose inner fields use Arrow's `nullable` flag to one that uses InnerField().
std::shared_ptr<arrow::Field> WithInnerMarks(const std::shared_ptr<arrow::Field>& field);

/// Keeps the entries that describe the data, such as a unit, and drops those of Arrow and Parquet.
/// Returns null if none remain.
std::shared_ptr<const arrow::KeyValueMetadata> UserMetadata(const arrow::KeyValueMetadata* all);

}  // namespace recordmill
