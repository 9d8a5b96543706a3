#pragma once

// Typed access, for programs that load tables of measurements:
//
//   const Dataset table = Open("gemm_perf.parquet");
//   const Column<uint32_t> m(table, "m");
//   const OptionalColumn<double> power(table, "power");
//   for (int64_t row = 0; row < table.size(); ++row) Use(m[row], power[row].value_or(0));
//
//   T                              reads columns of
//   uint32_t, uint64_t, int64_t    any integers; each value is range-checked
//   double                         float32 and float64
//   std::string_view               text, and bytes that are UTF-8; it lasts as long as the column
//   bool                           booleans
//   LenientBool                    booleans, integers and text

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "recordmill/dataset.h"

namespace recordmill {

/// Reads as a bool that is true for the integer 1, and for the texts "1", "true", "yes" and "y"
/// in any case and with any spaces around them. All other integers and texts are false.
struct LenientBool {};

/// What an OptionalColumn does with a column whose type it cannot read.
enum class WrongType { kError, kAbsent };

namespace internal {

template <typename T>
using CellValue = std::conditional_t<std::is_same_v<T, LenientBool>, bool, T>;

/// A whole column in memory. A row that cannot be read is marked, and throws when it is accessed.
template <typename T>
class Cells {
 public:
  enum class State : uint8_t { kValue, kAbsent, kFault };

  Cells(const Dataset& table, const std::string& name, bool required, WrongType wrong_type);

  int64_t size() const { return static_cast<int64_t>(states_.size()); }
  State state(int64_t row) const {
    return static_cast<uint64_t>(row) < states_.size() ? states_[row] : State::kFault;
  }
  CellValue<T> value(int64_t row) const { return values_[row]; }
  [[noreturn]] void Refuse(int64_t row) const;

 private:
  struct Context;
  std::vector<CellValue<T>> values_;
  std::vector<State> states_;
  std::shared_ptr<const Context> context_;
};

}  // namespace internal

/// A column that has a value in every row. Immutable, and safe to share between threads.
template <typename T>
class Column {
 public:
  /// Reads the whole column. Throws Error if the table lacks it, or if its type cannot be read as
  /// T.
  Column(const Dataset& table, const std::string& name)
      : cells_(table, name, true, WrongType::kError) {}

  int64_t size() const { return cells_.size(); }
  /// Throws Error, with the file and the record, for a null, a value out of range, or damage.
  /// The other rows stay readable.
  internal::CellValue<T> operator[](int64_t row) const {
    if (cells_.state(row) != internal::Cells<T>::State::kValue) cells_.Refuse(row);
    return cells_.value(row);
  }

 private:
  internal::Cells<T> cells_;
};

/// A column that may be missing, or have nulls. Immutable, and safe to share between threads.
template <typename T>
class OptionalColumn {
 public:
  OptionalColumn(const Dataset& table, const std::string& name,
                 WrongType wrong_type = WrongType::kError)
      : cells_(table, name, false, wrong_type) {}

  int64_t size() const { return cells_.size(); }
  /// Returns nullopt for a null. Throws Error for a value out of range or for damage, as Column
  /// does.
  std::optional<internal::CellValue<T>> operator[](int64_t row) const {
    using State = typename internal::Cells<T>::State;
    const State state = cells_.state(row);
    if (state == State::kFault) cells_.Refuse(row);
    if (state == State::kAbsent) return std::nullopt;
    return cells_.value(row);
  }

 private:
  internal::Cells<T> cells_;
};

}  // namespace recordmill
