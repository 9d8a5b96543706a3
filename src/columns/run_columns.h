#pragma once

// What formats that record a run agree on with the code that draws one.

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include <memory>
#include <string>

namespace recordmill {

/// Holds a serialised puffin frame, in rows that are frames.
inline constexpr const char* kFlameColumn = "_flame";
/// Names the file of each row, in a stream of several runs.
inline constexpr const char* kRunColumn = "_run";
inline constexpr const char* kUnitKey = "unit";

/// An empty unit is none.
inline std::shared_ptr<arrow::Field> WithUnit(const std::shared_ptr<arrow::Field>& field,
                                              const std::string& unit) {
  return unit.empty() ? field : field->WithMetadata(arrow::key_value_metadata({kUnitKey}, {unit}));
}

inline std::string UnitOf(const arrow::Field& field) {
  return field.metadata() ? field.metadata()->Get(kUnitKey).ValueOr("") : "";
}

}  // namespace recordmill
