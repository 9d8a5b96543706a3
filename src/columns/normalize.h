#pragma once

// From the Arrow types that writers choose to the few of columns/types.h.

#include "columns/types.h"

namespace recordmill {

/// The type of the values themselves. Extensions and dictionaries only say how a writer held them.
TypePtr Unwrapped(const TypePtr& type);

/// For an unwrapped type without children: one type for all text, one for all bytes, and decimals
/// of at least 128 bits.
TypePtr NormalLeafType(const TypePtr& type);

/// A list, map or struct like `type`, around other children.
TypePtr NormalGroupType(const arrow::DataType& type, const arrow::FieldVector& children);

/// From a field whose flag says at every depth whether it may be null, to one whose inner fields
/// say that as InnerField() does.
std::shared_ptr<arrow::Field> WithInnerMarks(const std::shared_ptr<arrow::Field>& field);

/// Keeps what describes the data, such as a unit, and drops Arrow's own notes. Null for none.
std::shared_ptr<const arrow::KeyValueMetadata> UserMetadata(const arrow::KeyValueMetadata* all);

}  // namespace recordmill
