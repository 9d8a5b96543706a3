#pragma once

// The type of a column that comes in several types: in the shards of a data set, in the data sets
// of a mixture, or in the batches that a writer is given.
//
// The null type gives way to any other. Structs are matched by member name, and a member that one
// side lacks becomes nullable. An axis whose sizes differ becomes a varying one. Numbers of one
// family take the wider type. The other rules depend on the purpose:
//
//                            reading                             writing
//   signed with unsigned     the narrowest signed type that      int64, or uint64 if either is that
//                            holds both; none for uint64
//   integer with float       the narrowest exact float; for 64   float64
//                            bits float64, if the float is that
//   text with bytes          none                                bytes
//   times, decimals, maps    the finer unit, or more digits      none unless they are equal
//
// A writer can be more lenient, because it checks each value before it accepts a row. A reader has
// to choose the type before it has seen any value.

#include <optional>
#include <string>

#include "columns/types.h"

namespace recordmill {

enum class MergeFor {
  /// The types are those of columns/types.h, and InnerField() marks the nulls inside them.
  kReading,
  /// The types are any that Arrow has, and its own flag marks the nulls inside them.
  kWriting,
};

class TypeMerger {
 public:
  /// The innermost pair of types that could not be merged, and the outermost field around them.
  struct Clash {
    std::string field{};
    TypePtr a{};
    TypePtr b{};
  };

  explicit TypeMerger(MergeFor purpose) : purpose_(purpose) {}

  /// Returns the type that holds the values of both, or null if there is none.
  TypePtr Merge(const TypePtr& a, const TypePtr& b);
  /// Returns the fields of `a`, and then those that only `b` has; or nullopt if two of them clash.
  std::optional<arrow::FieldVector> MergeFields(const arrow::FieldVector& a,
                                                const arrow::FieldVector& b);
  /// Why the last call failed.
  const Clash& clash() const { return clash_; }

 private:
  bool reading() const { return purpose_ == MergeFor::kReading; }
  std::shared_ptr<arrow::Field> MergeField(const std::shared_ptr<arrow::Field>& a,
                                           const std::shared_ptr<arrow::Field>& b);

  MergeFor purpose_;
  Clash clash_;
};

/// Merges two types for reading. In two cases the result holds most values but not all, and
/// WidenArray() refuses the others: float64 for 64-bit integers, and the finer of two time units.
inline TypePtr MergeTypes(const TypePtr& a, const TypePtr& b) {
  return TypeMerger(MergeFor::kReading).Merge(a, b);
}

/// Returns a list of `item` that is as long as the lists `a` and `b`, or varies if they differ.
TypePtr MergeAxes(const arrow::DataType& a, const arrow::DataType& b,
                  const std::shared_ptr<arrow::Field>& item);

}  // namespace recordmill
